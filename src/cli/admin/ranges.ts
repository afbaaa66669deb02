import { BSON } from 'mongodb';
import { parseJson } from '../ejson/parse.js';
import { asDocument, fieldOf, type RawValue } from '../ejson/raw.js';
import { toJson } from '../ejson/write.js';
import { Failure, SERVER_CODE, serverCodeOf } from '../failure.js';
import { mongoshHint, parseScope } from '../input/namespace.js';
import { JsonText } from '../output/result.js';
import { type Admin, findNode, type NodeInfo } from './admin.js';
import { isSameKey, type Key, keyToJson } from './key.js';
import { describeKey } from './key-names.js';

export interface RangeInfo {
  id: number | string;
  namespace: string;
  min: JsonText;
  max: JsonText;
  leader: string;
  replicas: string[];
  /** The replicas that it is being moved to. */
  movingTo?: string[];
  documents: number;
  bytes: number;
}

export interface RangeChange {
  /** What was done, in a sentence. */
  summary: string;
  /** The collection's ranges afterwards. */
  ranges: RangeInfo[];
  /** Those that the change made or touched. */
  changed: RangeInfo[];
}

function toRange(bytes: Buffer): RangeInfo {
  const bound = (name: string) => new JsonText(toJson(fieldOf(asDocument(bytes), name) as RawValue));
  return { ...(BSON.deserialize(bytes, { bsonRegExp: true }) as RangeInfo), min: bound('min'), max: bound('max') };
}

const toKey = (bound: JsonText): Key => ({ _id: parseJson(bound.text) });

const leastBy = <Item>(items: readonly Item[], measure: (item: Item) => number): Item | undefined =>
  items.toSorted((a, b) => measure(a) - measure(b))[0];

/** In key order: those of one collection, only the one that holds a key, or with no namespace all. */
export async function listRanges(admin: Admin, namespace?: string, holding?: Key): Promise<RangeInfo[]> {
  try {
    const command = { teselaRanges: namespace ?? 1, ...(holding && { holding }) };
    const { ranges } = await admin.run<{ ranges: Buffer[] }>(command, { fieldsAsRaw: { ranges: true } });
    return ranges.map(toRange);
  } catch (error) {
    if (!namespace || serverCodeOf(error) !== SERVER_CODE.NamespaceNotFound) throw error;
    const hint = mongoshHint(parseScope(namespace)) ?? '`tesela range list` shows every collection.';
    throw new Failure('failed', `The collection ${namespace} does not exist.`, hint);
  }
}

/** Picks the ranges that a command means when it names none, and changes them. */
export class CollectionRanges {
  private constructor(
    readonly admin: Admin,
    readonly namespace: string,
    readonly ranges: RangeInfo[],
  ) {}

  static async read(admin: Admin, namespace: string): Promise<CollectionRanges> {
    return new CollectionRanges(admin, namespace, await listRanges(admin, namespace));
  }

  async splitAt(key: Key): Promise<RangeChange> {
    await this.admin.run({ split: this.namespace, middle: key });
    return this.#outcome(`Split ${this.namespace} at ${keyToJson(key)}.`);
  }

  async splitLargest(): Promise<RangeChange> {
    const divisible = this.ranges.filter((range) => range.documents > 1);
    const largest = leastBy(divisible, (range) => -range.bytes);
    if (!largest) {
      const problem = `No range of ${this.namespace} has two documents to split between.`;
      throw new Failure('failed', problem, 'Name the _id to split at with --at.');
    }
    await this.admin.run({ split: this.namespace, find: toKey(largest.min) });
    return this.#outcome(`Split the largest range of ${this.namespace} at its middle.`);
  }

  async mergeAt(key: Key): Promise<RangeChange> {
    const json = keyToJson(key);
    const index = this.ranges.findIndex((range) => isSameKey(range.min.text, json));
    if (index > 0) return this.#merge(this.ranges.slice(index - 1, index + 1));
    const { min, max } = await this.#holding(key);
    throw new Failure(
      'failed',
      `${describeKey(json)} is not a boundary between two ranges of ${this.namespace}.`,
      `It is in the range from ${describeKey(min.text)} to ${describeKey(max.text)}.`,
    );
  }

  async mergeSmallest(): Promise<RangeChange> {
    const neighbours = this.ranges.slice(1).map((_, index) => this.ranges.slice(index, index + 2));
    const smallest = leastBy(neighbours, (pair) => pair.reduce((bytes, range) => bytes + range.bytes, 0));
    if (!smallest) throw new Failure('failed', `${this.namespace} has only one range, so there is nothing to merge.`);
    return this.#merge(smallest);
  }

  async mergeAll(): Promise<RangeChange> {
    if (this.ranges.length > 1) return this.#merge(this.ranges);
    return { summary: `${this.namespace} has one range already.`, ranges: this.ranges, changed: this.ranges };
  }

  async transfer(key: Key | undefined, nodeName: string | undefined): Promise<RangeChange> {
    const range = key ? await this.#holding(key) : (this.ranges[0] as RangeInfo);
    const { nodes } = await this.admin.status();
    const to = nodeName === undefined ? this.#nextLeader(range, nodes) : findNode(nodes, nodeName).id;
    const subject = `range ${range.id} of ${this.namespace}`;
    if (to === range.leader) {
      return { summary: `${to} leads ${subject} already.`, ranges: this.ranges, changed: [range] };
    }
    await this.admin.run({ moveRange: this.namespace, min: toKey(range.min), toShard: to });
    return this.#outcome(`Moved the leadership of ${subject} from ${range.leader} to ${to}.`);
  }

  /** The other live replica that leads the fewest ranges. */
  #nextLeader({ id, leader, replicas }: RangeInfo, nodes: NodeInfo[]): string {
    const others = nodes.filter((node) => node.state === 'live' && node.id !== leader && replicas.includes(node.id));
    const next = leastBy(others, (node) => node.leads);
    if (next) return next.id;
    const problem = `Range ${id} of ${this.namespace} has no live replica besides its leader, ${leader}.`;
    throw new Failure('failed', problem, 'See `tesela node list`, and add a node with `tesela node invite`.');
  }

  async #merge(ranges: RangeInfo[]): Promise<RangeChange> {
    const bounds = [(ranges[0] as RangeInfo).min, (ranges.at(-1) as RangeInfo).max];
    await this.admin.run({ mergeChunks: this.namespace, bounds: bounds.map(toKey) });
    return this.#outcome(`Merged ${ranges.length} ranges of ${this.namespace}.`);
  }

  async #holding(key: Key): Promise<RangeInfo> {
    const [range] = await listRanges(this.admin, this.namespace, key);
    if (!range) throw new Failure('failed', `No range of ${this.namespace} holds ${keyToJson(key)}.`);
    return range;
  }

  async #outcome(summary: string): Promise<RangeChange> {
    const shapeOf = ({ min, max, leader }: RangeInfo) => `${min.text} ${max.text} ${leader}`;
    const before = new Set(this.ranges.map(shapeOf));
    const ranges = await listRanges(this.admin, this.namespace);
    return { summary, ranges, changed: ranges.filter((range) => !before.has(shapeOf(range))) };
  }
}
