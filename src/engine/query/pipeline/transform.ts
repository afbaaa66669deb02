import type { Doc } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { compileDocumentStage, isKnownStage, parseStage, runTogether, unknownStage } from './stages.js';

const DROPPING_STAGES = new Set(['$match', '$redact']);

/** The pipeline of an update, which turns each document into exactly one. */
export function compileTransform(stages: readonly Value[], env: Environment): (doc: Doc) => Doc {
  const steps = stages.map(parseStage).map(({ name, argument }) => {
    if (!isKnownStage(name)) throw unknownStage(name);
    const step = DROPPING_STAGES.has(name) ? undefined : compileDocumentStage(name, argument, env);
    if (!step) throw new CommandError('InvalidOptions', `${name} is not allowed to be used within an update`);
    return step;
  });
  return (doc) => runTogether(steps, doc) as Doc;
}
