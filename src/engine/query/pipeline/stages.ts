import { Doc, type Field } from '../../bson/document.js';
import { isArray, type Value } from '../../bson/value.js';
import { CommandError } from '../../errors.js';
import type { Environment } from '../environment.js';
import { compileExpression } from '../expression/compile.js';
import { expectDoc, readNamed } from '../expression/operands.js';
import { compileFilter } from '../match/compile.js';
import { compileAddFields, compileProject, compileUnset } from '../projection/compile.js';

export function parseStage(stage: Value): { name: string; argument: Value } {
  const [field, other] = expectDoc(stage, 'TypeMismatch', "Each element of the 'pipeline' array").fields;
  if (!field || other)
    throw new CommandError(40323, 'A pipeline stage specification object must contain exactly one field.');
  return { name: field[0], argument: field[1] };
}

const KNOWN_STAGES = new Set(
  `addFields bucket bucketAuto changeStream changeStreamSplitLargeEvent collStats count currentOp densify documents
   facet fill geoNear graphLookup group indexStats limit listLocalSessions listSampledQueries listSearchIndexes
   listSessions lookup match merge out planCacheStats project querySettings queryStats redact replaceRoot replaceWith
   sample search searchMeta set setWindowFields shardedDataDistribution skip sort sortByCount unionWith unset unwind
   vectorSearch`
    .split(/\s+/)
    .map((name) => `$${name}`),
);

/** Whether MongoDB 8.0 has it. */
export const isKnownStage = (name: string): boolean => KNOWN_STAGES.has(name);

export const unknownStage = (name: string): CommandError =>
  name === '$changeStream'
    ? new CommandError(40602, '$changeStream is only valid as the first stage in a pipeline')
    : new CommandError(40324, `Unrecognized pipeline stage name: '${name}'`);

/** Gives the document that it makes of one, or undefined to drop it. */
export type DocumentStage = (document: Doc) => Doc | undefined;

/** The stages that take one document at a time, which are those that a stream may have. Undefined for any other. */
export function compileDocumentStage(name: string, argument: Value, env: Environment): DocumentStage | undefined {
  switch (name) {
    case '$match': {
      const matches = compileFilter(expectDoc(argument, 15959, 'the filter of $match'), env);
      return (document) => (matches(document) ? document : undefined);
    }
    case '$project':
      return compileProject(expectDoc(argument, 15969, 'the argument of $project'), env);
    case '$addFields':
    case '$set':
      return compileAddFields(expectDoc(argument, 40272, `the argument of ${name}`), env);
    case '$unset':
      return compileUnset(argument);
    case '$replaceRoot':
      return replacing(
        readNamed(argument, name, { notObject: 40229, unknown: 40415, required: { newRoot: 40414 } }).newRoot,
        env,
      );
    case '$replaceWith':
      return replacing(argument, env);
    case '$redact':
      return redacting(argument, env);
    default:
      return undefined;
  }
}

function replacing(spec: Value, env: Environment): DocumentStage {
  const evaluate = compileExpression(spec, env);
  return (document) => expectDoc(evaluate(document), 40228, 'the new root');
}

function redacting(spec: Value, env: Environment): DocumentStage {
  const current = { value: undefined as Value | undefined };
  const variables = new Map(env.variables).set('KEEP', 'keep').set('PRUNE', 'prune').set('DESCEND', 'descend');
  const decide = compileExpression(spec, { ...env, variables }, new Map([['CURRENT', current]]));
  const redact = (value: Value, root: Doc): Value | undefined => {
    if (isArray(value)) return value.map((element) => redact(element, root)).filter((element) => element !== undefined);
    if (!(value instanceof Doc)) return value;
    current.value = value;
    const verdict = decide(root);
    if (verdict === 'keep') return value;
    if (verdict === 'prune') return undefined;
    if (verdict !== 'descend') throw new CommandError(17053, '$redact must give $$KEEP, $$DESCEND or $$PRUNE');
    const fields = value.fields.map(([name, inner]) => [name, redact(inner, root)] as const);
    return Doc.of(fields.filter((field): field is Field => field[1] !== undefined));
  };
  return (document) => redact(document, document) as Doc | undefined;
}
