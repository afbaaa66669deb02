import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { toNumber, wholeNumber } from '../../base/bson/numbers.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError, unsupported } from '../../base/errors.js';
import { PIPELINE_DEPTH_MAX, PIPELINE_STAGES_MAX } from '../../base/limits.js';
import type { Environment } from '../environment.js';
import { compileExpression } from '../expression/compile.js';
import { expectArray, expectDoc, expectNumeric, readNamed } from '../expression/operands.js';
import { withoutMetadata } from '../metadata.js';
import { parseSort } from '../sort.js';
import {
  type Batches,
  batchesOf,
  HELD_DOCUMENT_BYTES,
  mapping,
  type PipelineSources,
  type Query,
  type Run,
  type StageCompiler,
  type StageContext,
  StageReservation,
  type Step,
} from './batches.js';
import { compileImpliedEqualities } from './equalities.js';
import { compileBucketAuto } from './grouping/bucket-auto.js';
import { compileBucket, compileCount, compileGroup, compileSortByCount } from './grouping/group.js';
import { hoistFilters } from './hoist.js';
import { compileGraphLookup } from './joins/graph-lookup.js';
import { compileFacet, compileLookup, compileUnionWith } from './joins/subpipelines.js';
import { type Opening, openingOf, refuseSearch } from './opening.js';
import { sampleBatches, sliceBatches, sortBatches } from './order.js';
import { compileDocumentStage, isKnownStage, matchFilter, parseStage, type Stage, unknownStage } from './stages.js';
import { compileUnwind } from './unwind.js';
import { compileDensify } from './windows/densify.js';
import { compileFill } from './windows/fill.js';
import { compileSetWindowFields } from './windows/stage.js';

export type { Batches, PipelineSources };

/**
 * Every stage is checked at the call, and nothing is read until the result is.
 *
 * @param collection `undefined` for a pipeline that has no collection, and so begins with `$documents`.
 */
export function runPipeline(
  collection: string | undefined,
  stages: readonly Value[],
  env: Environment,
  sources: PipelineSources,
): Batches {
  return compilePipeline(collection, stages, contextAt(0, env, sources))();
}

/** Checks every stage, and returns the names of the other collections that they read. */
export function checkPipeline(stages: readonly Value[], env: Environment): Set<string> {
  const names = new Set<string>();
  const sources = {
    read: () => batchesOf([]),
    operation: { mustPause: false, pause: async () => {} },
    memoryBytesMax: 0,
    declare: (name: string) => void names.add(name),
  };
  runPipeline('', stages, env, sources);
  names.delete('');
  return names;
}

function contextAt(depth: number, env: Environment, sources: PipelineSources): StageContext {
  if (depth > PIPELINE_DEPTH_MAX) throw new CommandError(232, `pipelines may nest only ${PIPELINE_DEPTH_MAX} deep`);
  const inner = (innerEnv: Environment) => contextAt(depth + 1, innerEnv, sources);
  return {
    depth,
    env,
    sources,
    operation: sources.operation,
    compilePipeline: (collection, stages, innerEnv) => compilePipeline(collection, stages, inner(innerEnv)),
    compileSteps: (stages) =>
      chain([...compileSteps(hoistFilters(parseStages(stages)), inner(env)), ...closingSteps(env, sources)]),
  };
}

function parseStages(stages: readonly Value[]): readonly Stage[] {
  if (stages.length > PIPELINE_STAGES_MAX) {
    throw new CommandError(7749501, `a pipeline may have at most ${PIPELINE_STAGES_MAX} stages`);
  }
  return stages.map(parseStage);
}

const matchesEverything = ({ name, argument }: Stage): boolean =>
  name === '$match' && argument instanceof Doc && argument.isEmpty;

/** Metadata does not leave the pipeline that asked for it. */
const closingSteps = ({ metadata }: Environment, { operation }: PipelineSources): Step[] =>
  metadata ? [mapping(withoutMetadata, operation)] : [];

const chain =
  (steps: readonly Step[]): Step =>
  (input) =>
    steps.reduce((batches, step) => step(batches), input);

const allOf = (filters: readonly Doc[]): Doc =>
  filters.length > 1 ? Doc.from({ $and: filters }) : (filters[0] ?? Doc.EMPTY);

function compilePipeline(collection: string | undefined, specs: readonly Value[], outer: StageContext): Run {
  const given = parseStages(specs).filter((stage) => !matchesEverything(stage));
  const opening = collection === undefined ? undefined : openingOf(given, outer.env);
  const context = contextAt(outer.depth, { ...outer.env, metadata: opening?.metadata }, outer.sources);
  const stages = hoistFilters(opening ? given.slice(1) : given);
  const [first, ...rest] = stages;
  if (first?.name === '$documents' && !opening) {
    if (collection !== undefined) throw new CommandError('InvalidNamespace', '$documents takes no collection');
    const documents = compileDocuments(first.argument, context.env);
    const step = chain(compileSteps(rest, context));
    const narrowed = (narrowing: Doc) => compileStep({ name: '$match', argument: narrowing }, context)(documents());
    return (narrowing) => step(narrowing ? narrowed(narrowing) : documents());
  }
  const steps = compileSteps(stages, context);
  if (collection === undefined) {
    throw new CommandError(
      context.depth === 0 ? 'InvalidNamespace' : 'FailedToParse',
      'a pipeline without a collection must begin with $documents',
    );
  }
  context.sources.declare?.(collection);
  const { filters, order, absorbed } = leadingQuery(stages, opening);
  const measuring = opening?.geoNear ? [mapping(opening.geoNear.addFields, context.operation)] : [];
  const step = chain([...measuring, ...steps.slice(absorbed), ...closingSteps(context.env, context.sources)]);
  const implied = compileImpliedEqualities(allOf(filters), context.env);
  const stagesAfter = stages.slice(absorbed).map(({ name, argument }) => Doc.of([[name, argument]]));
  let runs = 0;
  return (narrowing) => {
    const filter = allOf([...(narrowing ? [narrowing] : []), ...implied(), ...filters]);
    const nearness = opening?.geoNear?.nearness();
    return step(
      context.sources.read(
        collection,
        { filter, nearness, ...order, stagesAfter, isRepeated: ++runs > 1 },
        context.env,
      ),
    );
  };
}

/** What the leading stages ask of the collection, which an index may answer, and how many that makes needless. */
function leadingQuery(stages: readonly Stage[], opening: Opening | undefined) {
  const filters = opening ? [opening.filter] : [];
  const order: Omit<Query, 'filter'> = {};
  let absorbed = 0;
  // The stages after a `$geoNear` see the fields that it adds, which the collection does not have.
  for (const { name, argument } of opening?.geoNear ? [] : stages) {
    if (name === '$match') filters.push(matchFilter(argument));
    else if (name === '$sort' && !order.sort) order.sort = sortSpec(argument);
    else break;
    absorbed++;
  }
  const limit = neededBy(stages.slice(absorbed));
  if (limit !== undefined) order.limit = limit;
  return { filters, order, absorbed };
}

/** How many documents these stages can use, if they begin with a `$limit`, or with `$skip`s and then one. */
function neededBy(stages: readonly Stage[]): number | undefined {
  let skipped = 0;
  for (const { name, argument } of stages) {
    if (name === '$limit') return skipped + limitOf(argument);
    if (name !== '$skip') break;
    skipped += skipOf(argument);
  }
  return undefined;
}

function countOf(argument: Value, stage: string, code: number): number {
  const count = wholeNumber(argument);
  if (count !== undefined && count >= 0) return count;
  throw new CommandError(code, `${stage} takes a whole number that is not negative, not ${formatValue(argument)}`);
}

const skipOf = (argument: Value): number => countOf(argument, '$skip', 5107200);

function limitOf(argument: Value): number {
  const limit = countOf(argument, '$limit', 5107201);
  if (limit === 0) throw new CommandError(15958, 'the limit must be positive');
  return limit;
}

function sortSpec(argument: Value): Doc {
  const spec = expectDoc(argument, 15973, 'the specification of $sort');
  if (parseSort(spec).length === 0) throw new CommandError(15976, '$sort stage must have at least one sort key');
  return spec;
}

const compileSample: StageCompiler = (argument) => {
  const spec = readNamed(argument, '$sample', { notObject: 28745, unknown: 28748, required: { size: 28749 } });
  const size = Math.trunc(toNumber(expectNumeric(spec.size, 28746, 'the size of $sample')));
  if (!(size >= 0)) throw new CommandError(28747, 'the size of $sample must not be negative');
  return (input) => sampleBatches(input, size);
};

function compileDocuments(argument: Value, env: Environment): () => Batches {
  const evaluate = compileExpression(argument, env);
  return () => {
    const docs = expectArray(evaluate(Doc.EMPTY), 5858203, 'the argument of $documents');
    return heldBatchesOf(docs.map((doc) => expectDoc(doc, 40228, 'each element of $documents')));
  };
}

async function* heldBatchesOf(docs: readonly Doc[]): Batches {
  using holding = new StageReservation('$documents');
  holding.add(docs.reduce((bytes, doc) => bytes + doc.byteLength + HELD_DOCUMENT_BYTES, 0));
  yield* batchesOf(docs);
}

const STAGES = new Map<string, StageCompiler>([
  ['$bucket', compileBucket],
  ['$bucketAuto', compileBucketAuto],
  ['$count', compileCount],
  ['$densify', compileDensify],
  ['$facet', compileFacet],
  ['$fill', compileFill],
  ['$graphLookup', compileGraphLookup],
  ['$group', compileGroup],
  ['$sample', compileSample],
  ['$setWindowFields', compileSetWindowFields],
  ['$sortByCount', compileSortByCount],
  ['$unionWith', compileUnionWith],
  ['$unwind', compileUnwind],
]);

/** The path of a `$unwind` that does not count positions. */
function unwoundBy(stage: Stage | undefined): Value | undefined {
  if (stage?.name !== '$unwind') return undefined;
  const { argument } = stage;
  if (!(argument instanceof Doc)) return argument;
  return argument.get('includeArrayIndex') === undefined ? argument.get('path') : undefined;
}

function compileSteps(stages: readonly Stage[], context: StageContext): Step[] {
  return stages.map((stage, at) => {
    refuseSearch(stage);
    if (stage.name === '$lookup') return compileLookup(stage.argument, context, unwoundBy(stages[at + 1]));
    if (stage.name !== '$sort') return compileStep(stage, context);
    const [spec, limit] = [sortSpec(stage.argument), neededBy(stages.slice(at + 1))];
    return (input) => sortBatches(input, spec, context.env, context.sources, limit);
  });
}

function compileStep({ name, argument }: Stage, context: StageContext): Step {
  if (name === '$skip' || name === '$limit') {
    const [skip, limit] = name === '$skip' ? [skipOf(argument)] : [0, limitOf(argument)];
    return (input) => sliceBatches(input, skip, limit);
  }
  const apply = compileDocumentStage(name, argument, context.env);
  if (apply) return mapping(apply, context.operation);
  const compile = STAGES.get(name);
  if (compile) return compile(argument, context);
  if (name === '$changeStream' || name === '$documents') {
    throw new CommandError(40602, `${name} is only valid as the first stage in a pipeline`);
  }
  if (name === '$out' || name === '$merge') {
    throw new CommandError(context.depth > 0 ? 51047 : 40601, `${name} can only be the final stage of an aggregation`);
  }
  if (name === '$changeStreamSplitLargeEvent') {
    throw new CommandError('IllegalOperation', `${name} can only be used in a $changeStream pipeline`);
  }
  throw isKnownStage(name) ? unsupported(`the stage ${name}`) : unknownStage(name);
}
