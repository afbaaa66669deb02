import { Doc } from '../../bson/document.js';
import { wholeNumber } from '../../bson/numbers.js';
import type { Value } from '../../bson/value.js';
import { CommandError, unsupported } from '../../errors.js';
import { PIPELINE_STAGES_MAX } from '../../limits.js';
import type { Environment } from '../environment.js';
import { checkFieldName } from '../expression/field-path.js';
import { expectDoc, expectString } from '../expression/operands.js';
import { type Batches, mapBatches } from './batches.js';
import { compileGroup } from './group.js';
import { sliceBatches, sortBatches } from './order.js';
import { compileDocumentStage, isKnownStage, parseStage, unknownStage } from './stages.js';
import { compileUnwind } from './unwind.js';

export type { Batches };

export interface PipelineSources {
  /** No more than `limit` of the documents will be read. */
  read(collection: string, query: { filter: Doc; sort?: Doc; limit?: number }, env: Environment): Batches;
  /** Yields the event loop now and then, and throws if the operation is out of time. */
  pause(): Promise<void>;
}

/** Checks every stage before it returns. A leading `$match` and `$sort` go to the source, which may have an index. */
export function runPipeline(
  collection: string | undefined,
  specs: readonly Value[],
  env: Environment,
  sources: PipelineSources,
): Batches {
  if (specs.length > PIPELINE_STAGES_MAX)
    throw new CommandError(7749501, `A pipeline may have at most ${PIPELINE_STAGES_MAX} stages`);
  const stages = specs.map(parseStage);
  if (collection === undefined) {
    const name = stages[0]?.name ?? '';
    if (/^\$(currentOp|documents|list)/.test(name)) throw unsupported(`the stage ${name}`);
    throw new CommandError(
      'InvalidNamespace',
      '{aggregate: 1} is not valid for this pipeline; a collection is required',
    );
  }
  const take = (name: string) => (stages[0]?.name === name ? stages.shift()?.argument : undefined);
  const limitAhead = () => (stages[0]?.name === '$limit' ? limitOf(stages[0].argument) : undefined);
  const [filter = Doc.EMPTY, sort] = [take('$match'), take('$sort')];
  const query = {
    filter: expectDoc(filter, 15959, 'the filter of $match'),
    sort: sort === undefined ? sort : sortOf(sort),
    limit: limitAhead(),
  };
  let batches = sources.read(collection, query, env);
  for (let stage = stages.shift(); stage; stage = stages.shift()) {
    batches = attach(pausing(batches, sources), stage.name, stage.argument, env, limitAhead());
  }
  return batches;
}

function attach(input: Batches, name: string, argument: Value, env: Environment, limitAhead?: number): Batches {
  const stage = compileDocumentStage(name, argument, env);
  if (stage) return mapBatches(input, stage);
  const sum = Doc.from({ $sum: 1 });
  switch (name) {
    case '$group':
      return compileGroup(argument, env)(input);
    case '$sort':
      return sortBatches(input, sortOf(argument), env, limitAhead);
    case '$limit':
      return sliceBatches(input, 0, limitOf(argument));
    case '$skip':
      return sliceBatches(input, countOf(argument, 5107200, name));
    case '$unwind':
      return compileUnwind(argument)(input);
    case '$count': {
      const field = checkFieldName(expectString(argument, 40156, 'the argument of $count'));
      const counted = compileGroup(Doc.from({ _id: null, count: sum }), env)(input);
      return mapBatches(counted, (group) => Doc.of([[field, group.get('count') as Value]]));
    }
    case '$sortByCount':
      return sortBatches(
        compileGroup(Doc.from({ _id: argument, count: sum }), env)(input),
        Doc.from({ count: -1 }),
        env,
        limitAhead,
      );
    case '$changeStreamSplitLargeEvent':
      throw new CommandError('IllegalOperation', `${name} can only be used in a $changeStream pipeline`);
    default:
      throw isKnownStage(name) && name !== '$changeStream' ? unsupported(`the stage ${name}`) : unknownStage(name);
  }
}

async function* pausing(input: Batches, sources: PipelineSources): Batches {
  for await (const batch of input) {
    await sources.pause();
    yield batch;
  }
}

function sortOf(argument: Value): Doc {
  const sort = expectDoc(argument, 15973, 'the argument of $sort');
  if (sort.isEmpty) throw new CommandError(15976, '$sort stage must have at least one sort key');
  return sort;
}

function countOf(argument: Value, code: number, stage: string): number {
  const count = typeof argument === 'bigint' ? Number(argument) : wholeNumber(argument);
  if (count !== undefined && count >= 0) return count;
  throw new CommandError(code, `${stage} takes a whole number that is not negative`);
}

function limitOf(argument: Value): number {
  const limit = countOf(argument, 5107201, '$limit');
  if (limit === 0) throw new CommandError(15958, 'the limit must be positive');
  return limit;
}
