import type { Document } from 'bson';
import type { Random } from '../../../src/cli/verify/random.js';
import type { World } from '../world/world.js';
import { DATABASE, send, succeeded } from './link.js';
import { COLLECTIONS, LABELS, type Workload } from './workload.js';

export const TAG_INDEX = 'tag_1';

/** What an operator who races another, a drop or a failover is told. */
const RACES = [
  'NamespaceNotFound',
  'IndexNotFound',
  'IndexBuildAborted',
  'QueryPlanKilled',
  'DuplicateKey',
  'IllegalOperation',
  'ShardNotFound',
];

/** Changes the shape of things under the writers. */
export class Operator {
  constructor(
    private readonly world: World,
    private readonly workload: Workload,
    private readonly random: Random,
  ) {}

  redefine(): Promise<unknown> {
    const { random } = this;
    const index = { createIndexes: 'tagged', indexes: [{ key: { tag: 1 }, name: TAG_INDEX, unique: true }] };
    const images = { collMod: random.pick(COLLECTIONS), changeStreamPreAndPostImages: { enabled: random.chance(0.5) } };
    return this.#run(
      random.pick<Document>([
        { drop: 'tagged' },
        index,
        index,
        { dropIndexes: 'tagged', index: TAG_INDEX },
        images,
        images,
      ]),
    );
  }

  /** Makes the indexes on arrays, and drops them again soon after. */
  async relabel(): Promise<void> {
    await this.#run({ createIndexes: 'tagged', indexes: LABELS.map((name) => ({ key: { [name]: 1 }, name })) });
    await this.world.scheduler.sleep(this.random.between(0, 200));
    await this.#run({ dropIndexes: 'tagged', index: LABELS });
  }

  async reshape(): Promise<void> {
    const { random } = this;
    const name = random.pick(COLLECTIONS);
    const namespace = `${DATABASE}.${name}`;
    const ranges: Document[] = (await this.#run({ teselaRanges: namespace, $db: 'admin' })).ranges ?? [];
    const [range, next] = ranges.slice(random.between(0, Math.max(0, ranges.length - 2)));
    if (!range) return;
    const split = { split: namespace, middle: { _id: this.workload.keyIn(name, random) } };
    const change = random.pick([
      split,
      split,
      { moveRange: namespace, min: { _id: range.min }, toShard: random.pick(this.world.hosts).id },
      ...(next ? [{ mergeChunks: namespace, bounds: [{ _id: range.min }, { _id: next.max }] }] : []),
    ]);
    await this.#run({ ...change, $db: 'admin' });
  }

  async #run(command: Document): Promise<Document> {
    const reply = await send(this.world, this.random.pick(this.world.hosts), command);
    if (succeeded(reply, ...RACES) && !command.teselaRanges) this.world.note(Object.keys(command)[0] as string);
    return reply;
  }
}
