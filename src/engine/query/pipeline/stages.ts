import { Doc, type Field } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { checkBytes } from '../expression/bounds.js';
import { evaluateTogether, tick } from '../expression/budget.js';
import { compileExpression } from '../expression/compile.js';
import { expectDoc, readNamed } from '../expression/operands.js';
import type { Cell } from '../expression/scope.js';
import { compileFilter } from '../match/compile.js';
import { keepingMetadata } from '../metadata.js';
import { compileAddFields, compileProject, compileUnset } from '../projection/stages.js';

export interface Stage {
  readonly name: string;
  readonly argument: Value;
}

/** Gives `undefined` to drop the document, and the very same `Doc` if it changes nothing. */
export type DocumentStage = (doc: Doc) => Doc | undefined;

export function parseStage(stage: Value): Stage {
  const [first, second] = expectDoc(stage, 'TypeMismatch', "each element of the 'pipeline' array").fields;
  if (!first || second) {
    throw new CommandError(40323, 'A pipeline stage specification object must contain exactly one field.');
  }
  return { name: first[0], argument: first[1] };
}

const KNOWN_STAGES = new Set(
  `$addFields $bucket $bucketAuto $changeStream $changeStreamSplitLargeEvent $collStats $count $currentOp $densify
  $documents $facet $fill $geoNear $graphLookup $group $indexStats $limit $listCatalog $listLocalSessions
  $listSampledQueries $listSearchIndexes $listSessions $lookup $match $merge $operationMetrics $out $planCacheStats
  $project $querySettings $queryStats $redact $replaceRoot $replaceWith $sample $search $searchMeta $set
  $setWindowFields $shardedDataDistribution $skip $sort $sortByCount $unionWith $unset $unwind $vectorSearch`.split(
    /\s+/,
  ),
);

/** Whether MongoDB 8.0 has a stage of that name. */
export const isKnownStage = (name: string): boolean => KNOWN_STAGES.has(name);

export const unknownStage = (name: string): CommandError =>
  new CommandError(40324, `Unrecognized pipeline stage name: '${name}'`);

export const matchFilter = (argument: Value): Doc => expectDoc(argument, 15959, 'the filter of $match');

function compileMatch(argument: Value, env: Environment): DocumentStage {
  const matches = compileFilter(matchFilter(argument), env);
  return (doc) => (matches(doc) ? doc : undefined);
}

function compileReplaceWith(argument: Value, env: Environment): DocumentStage {
  const evaluate = compileExpression(argument, env);
  return (doc) => {
    const root = expectDoc(evaluate(doc), 40228, 'the new root of a document');
    // Stages that each repeat `$$ROOT` would otherwise build, from shared parts, a document of any size.
    checkBytes(root.byteLength, '$replaceRoot');
    return root;
  };
}

const REPLACE_ROOT = {
  notObject: 40229,
  unknown: 'IDLUnknownField',
  required: { newRoot: 'IDLFailedToParse' },
} as const;

function compileRedact(argument: Value, env: Environment): DocumentStage {
  const current: Cell = { value: undefined };
  const verdicts = ['keep', 'prune', 'descend'].map((value) => [value.toUpperCase(), { value }] as const);
  const judge = compileExpression(argument, env, new Map<string, Cell>([['CURRENT', current], ...verdicts]));

  function redactDocument(doc: Doc, root: Doc): Doc | undefined {
    current.value = doc;
    const verdict = judge(root);
    if (verdict === 'keep') return doc;
    if (verdict === 'prune') return undefined;
    if (verdict !== 'descend') {
      throw new CommandError(17053, `$redact must give $$KEEP, $$DESCEND or $$PRUNE, not ${formatValue(verdict)}`);
    }
    const fields = doc.fields.map(([name, value]) => [name, redactValue(value, root)] as const);
    if (fields.every((field, at) => field[1] === doc.fields[at]?.[1])) return doc;
    return Doc.of(fields.filter((field): field is Field => field[1] !== undefined));
  }

  function redactValue(value: Value, root: Doc): Value | undefined {
    if (value instanceof Doc) return redactDocument(value, root);
    if (!isArray(value)) return value;
    const elements = value.map((element) => redactValue(element, root));
    return elements.every((element, at) => element === value[at])
      ? value
      : elements.filter((kept) => kept !== undefined);
  }

  return (doc) => evaluateTogether(() => redactDocument(doc, doc));
}

const DOCUMENT_STAGES = new Map<string, (argument: Value, env: Environment) => DocumentStage>([
  ['$addFields', compileAddFields],
  ['$match', compileMatch],
  ['$project', compileProject],
  ['$redact', compileRedact],
  [
    '$replaceRoot',
    (argument, env) => compileReplaceWith(readNamed(argument, '$replaceRoot', REPLACE_ROOT).newRoot, env),
  ],
  ['$replaceWith', compileReplaceWith],
  ['$set', compileAddFields],
  ['$unset', compileUnset],
]);

/** `undefined` unless the stage is one that takes each document by itself, as a change stream's must. */
export function compileDocumentStage(name: string, argument: Value, env: Environment): DocumentStage | undefined {
  const apply = DOCUMENT_STAGES.get(name)?.(argument, env);
  if (!apply || !env.metadata) return apply;
  return (doc) => {
    const result = apply(doc);
    return result && keepingMetadata(doc, result);
  };
}

/** Passes a document through stages that have no pause between them, as those of an update or a stream have none. */
export function runTogether(stages: readonly DocumentStage[], doc: Doc): Doc | undefined {
  if (stages.length === 1) return stages[0]?.(doc);
  return evaluateTogether(() => {
    let result: Doc | undefined = doc;
    for (const stage of stages) {
      tick();
      result = stage(result);
      if (!result) break;
    }
    return result;
  });
}
