import { compareValues } from '../../../base/bson/compare.js';
import { Doc, type Field } from '../../../base/bson/document.js';
import { isArray, type Value } from '../../../base/bson/value.js';
import { checkRoomForQuery, MEMORY } from '../../../base/memory.js';
import { Reservation } from '../../../base/structures/memory-pool.js';
import type { Accumulator } from '../../expression/accumulators.js';
import { detached, sizeOf } from '../../expression/bounds.js';
import { evaluateTogether } from '../../expression/budget.js';
import type { Evaluate, Result } from '../../expression/scope.js';
import { ValueMap } from '../../expression/value-map.js';
import {
  Batcher,
  batchesOf,
  needsDisk,
  outOfMemory,
  type StageContext,
  StageReservation,
  type Step,
} from '../batches.js';
import { Sorter } from '../sorter.js';
import { compileGroupField, type GroupField } from './group-fields.js';

/** What a group takes for its key and for each accumulator, before they hold anything. */
const SLOT_BYTES = 100;

/** The accumulators of the documents that share a key. */
export class Group {
  isFinished = false;
  #accumulators: readonly Accumulator[];

  constructor(
    readonly key: Value,
    private readonly fields: readonly GroupField[],
  ) {
    this.#accumulators = evaluateTogether(() => fields.map((field) => field.create(key)));
  }

  /** Both return about how many more bytes it holds. */
  add(doc: Doc): number {
    let bytes = 0;
    for (let at = 0; at < this.fields.length; at++) bytes += this.#take(at, (this.fields[at] as GroupField).read(doc));
    return bytes;
  }

  addRow(row: Doc): number {
    return this.fields.reduce((bytes, { name }, at) => bytes + this.#take(at, row.get(name)), 0);
  }

  /** Gives its document, and lets go of what it has gathered. */
  finish(id = this.key): Doc {
    const results = this.fields.map(({ name }, at): Field => [name, this.#accumulators[at]?.result() ?? null]);
    this.#accumulators = [];
    this.isFinished = true;
    return Doc.of([['_id', id], ...results]);
  }

  #take(at: number, value: Result): number {
    return (this.#accumulators[at] as Accumulator).add(value && detached(value));
  }
}

/** No output field can have this name. */
const ROW_KEY = '$key';

/** All that a document gives to its group, for keeping until that group's turn. */
export function rowOf(key: Value, doc: Doc, fields: readonly GroupField[]): Doc {
  const inputs = evaluateTogether(() => fields.map(({ name, read }) => [name, read(doc)] as const));
  return Doc.of([[ROW_KEY, key], ...inputs.filter((input): input is Field => input[1] !== undefined)]).detach();
}

export const rowSorter = (stage: string, { env, sources }: StageContext): Sorter<Value> =>
  new Sorter<Value>(
    stage,
    { keyOf: (row) => row.get(ROW_KEY) as Value, compare: (left, right) => compareValues(left, right, env.collation) },
    sources,
  );

const QUICK_FIELDS_MAX = 16;
/** Reading the clock costs a good part of what grouping a document by its fields does. */
const QUICK_DOCUMENTS_PER_CLOCK_READING = 32;

/** Whether an expression does no more than read a few fields. */
const isQuick = (spec: Value): boolean =>
  spec instanceof Doc
    ? spec.fields.length <= QUICK_FIELDS_MAX &&
      spec.fields.every(([name, value]) => !name.startsWith('$') && !(value instanceof Doc) && isQuick(value))
    : !isArray(spec);

/**
 * Groups in memory until that is full. Later documents are sorted by key, and their groups finished one by one.
 *
 * @param keySpec The expression that `keyOf` evaluates.
 */
export function grouping(keySpec: Value, keyOf: Evaluate, outputs: readonly Field[], context: StageContext): Step {
  const { env, operation, sources } = context;
  const fields = outputs.map(([name, spec]) => compileGroupField(name, spec, env));
  const inputs = [keySpec, ...outputs.map(([, spec]) => (spec as Doc).fields[0]?.[1] ?? null)];
  const areQuick = !env.collation && inputs.length <= QUICK_FIELDS_MAX && inputs.every(isQuick);
  const stride = areQuick ? QUICK_DOCUMENTS_PER_CLOCK_READING : 1;
  return async function* (input) {
    const groups = new ValueMap<Group>(env.collation);
    const overflow = rowSorter('$group', context);
    using held = new Reservation(MEMORY.queries);
    const open = (key: Value) => {
      held.add(sizeOf(key) + SLOT_BYTES * (1 + fields.length));
      const kept = detached(key);
      return groups.ensure(kept, () => new Group(kept, fields));
    };
    /** Groups some documents from `first` on, for as long as there is room. Returns where it stopped. */
    const groupSome = (batch: readonly Doc[], first: number) => {
      let at = first;
      for (const end = Math.min(first + stride, batch.length); at < end && !needsDisk(held.bytes, sources); at++) {
        const doc = batch[at] as Doc;
        const key = keyOf(doc) ?? null;
        const grownBytes = (groups.get(key) ?? open(key)).add(doc);
        if (grownBytes !== 0) held.add(grownBytes);
      }
      return at;
    };
    try {
      for await (const batch of input) {
        for (let at = 0; at < batch.length; ) {
          // Once one document has overflowed all must, or a group would take them out of order.
          if (overflow.count === 0 && !needsDisk(held.bytes, sources)) {
            at = evaluateTogether(() => groupSome(batch, at));
          } else if (sources.openScratch) {
            const doc = batch[at++] as Doc;
            await overflow.add([rowOf(keyOf(doc) ?? null, doc, fields)]);
          } else throw outOfMemory('$group', sources.memoryBytesMax, 'allow it to use the disk');
          if (operation.mustPause) await operation.pause();
        }
        checkRoomForQuery(held.bytes);
      }
      if (overflow.count > 0) yield* finishSorted(overflow, groups, fields, context);
      function* results() {
        for (const group of groups.items) if (!group.isFinished) yield group.finish();
      }
      for await (const batch of batchesOf(results())) {
        yield batch;
        if (operation.mustPause) await operation.pause();
      }
    } finally {
      overflow.close();
    }
  };
}

async function* finishSorted(
  rows: Sorter<Value>,
  begun: ValueMap<Group>,
  fields: readonly GroupField[],
  { env }: StageContext,
) {
  const batcher = new Batcher();
  using holding = new StageReservation('One group of $group');
  let current: Group | undefined;
  for await (const entries of rows.sorted()) {
    for (const { key, doc } of entries) {
      if (!current || compareValues(current.key, key, env.collation) !== 0) {
        if (current && batcher.add(current.finish())) yield* batcher.take();
        current = begun.get(key) ?? new Group(key, fields);
        holding.release();
      }
      holding.add(current.addRow(doc));
    }
  }
  if (current) batcher.add(current.finish());
  yield* batcher.take();
}
