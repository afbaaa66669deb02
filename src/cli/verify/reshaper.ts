import type { Document } from 'mongodb';
import { SERVER_CODE, serverCodeOf } from '../failure.js';
import type { Cluster } from './cluster.js';
import type { Random } from './random.js';
import type { Tally } from './tally.js';
import { COLLECTIONS, type Workload } from './workload.js';

interface Range {
  readonly min: unknown;
  readonly max: unknown;
  readonly leader: string;
}

/** Refusals that no later try can get past. The others come of racing a failover, or of a node that is away. */
const FINAL_CODES: readonly number[] = [SERVER_CODE.Unauthorized, SERVER_CODE.CommandNotFound];

/** Splits, merges and moves the ranges of the scratch collections. */
export class Reshaper {
  constructor(
    private readonly cluster: Cluster,
    private readonly database: string,
    private readonly workload: Workload,
    private readonly random: Random,
    private readonly tally: Tally,
  ) {}

  /** One of each, with a second split half of the time, so that ranges slowly multiply. */
  async reshape(): Promise<void> {
    const name = this.random.pick(COLLECTIONS);
    const namespace = `${this.database}.${name}`;
    try {
      for (let splits = this.random.between(1, 2); splits > 0; splits--) {
        await this.#split(namespace, this.workload.keyIn(name, this.random));
      }
      await this.#move(namespace);
      await this.#merge(namespace);
    } catch (error) {
      const code = serverCodeOf(error);
      if (code === undefined || FINAL_CODES.includes(code)) throw error;
    }
  }

  async #split(namespace: string, _id: number): Promise<void> {
    if ((await this.#ranges(namespace)).some(({ min }) => min === _id)) return;
    await this.#run({ split: namespace, middle: { _id } });
    this.tally.splits++;
  }

  async #move(namespace: string): Promise<void> {
    const range = this.random.pick(await this.#ranges(namespace));
    const toShard = this.random.pick((await this.cluster.liveNodeIds()).filter((id) => id !== range?.leader));
    if (!range || !toShard) return;
    await this.#run({ moveRange: namespace, min: { _id: range.min }, toShard });
    this.tally.moves++;
  }

  async #merge(namespace: string): Promise<void> {
    const ranges = await this.#ranges(namespace);
    const [left, right] = ranges.slice(this.random.between(0, Math.max(0, ranges.length - 2)));
    if (!left || !right) return;
    await this.#run({ mergeChunks: namespace, bounds: [{ _id: left.min }, { _id: right.max }] });
    this.tally.merges++;
  }

  async #ranges(namespace: string): Promise<Range[]> {
    return (await this.#run({ teselaRanges: namespace })).ranges;
  }

  #run(command: Document): Promise<Document> {
    return this.cluster.client.db('admin').command(command);
  }
}
