import type { Doc } from '../../bson/document.js';
import type { Value } from '../../bson/value.js';
import { CommandError } from '../../errors.js';
import type { Environment } from '../environment.js';
import { compileDocumentStage, isKnownStage, parseStage, unknownStage } from './stages.js';

/** The pipeline of an update, whose stages may reshape a document but never drop it. */
export function compileTransform(stages: readonly Value[], env: Environment): (document: Doc) => Doc {
  const steps = stages.map(parseStage).map(({ name, argument }) => {
    const step = name === '$match' || name === '$redact' ? undefined : compileDocumentStage(name, argument, env);
    if (step) return step;
    throw isKnownStage(name)
      ? new CommandError('InvalidOptions', `${name} is not allowed to be used within an update`)
      : unknownStage(name);
  });
  return (document) => steps.reduce((result, step) => step(result) as Doc, document);
}
