import type { Namespace } from '../../engine/base/namespace.js';
import { LatencyHistogram, Usage } from './latency.js';

/** MongoDB's kinds of operation, which `serverStatus`, `top` and `currentOp` tell apart. */
export const KINDS = ['insert', 'query', 'update', 'delete', 'getmore', 'command'] as const;
export type Kind = (typeof KINDS)[number];

const KINDS_BY_COMMAND = new Map<string, Kind>([
  ['insert', 'insert'],
  ['find', 'query'],
  ['update', 'update'],
  ['delete', 'delete'],
  ['getMore', 'getmore'],
]);

const READS = new Set(['aggregate', 'count', 'distinct', 'find', 'getMore']);

export const kindOf = (command: string): Kind => KINDS_BY_COMMAND.get(command) ?? 'command';

/** What a node knows of one command of the table. */
export class CommandRecord {
  readonly kind: Kind;
  /** Leaves out a `getMore` that waits for changes, whose duration says nothing of the node's speed. */
  readonly latency = new LatencyHistogram();
  count = 0;
  failedCount = 0;

  constructor(name: string) {
    this.kind = kindOf(name);
  }
}

export type CollectionUsage = Record<Kind | 'reads' | 'writes', Usage>;

/** A command that has ended. */
export interface Outcome {
  readonly name: string;
  readonly isWrite: boolean;
  /** The collection that it named, if it got as far as that. */
  readonly namespace: Namespace | undefined;
  /** Undefined if it waited for changes. */
  readonly elapsedMs: number | undefined;
  readonly hasFailed: boolean;
}

/** What the node needs to know of its catalog to forget collections that are gone. */
interface Collections {
  get(namespace: Namespace): unknown;
}

/** Only a fail point can bring more codes than this, and each is a series that Prometheus stores. */
const ERROR_NAMES_MAX = 500;
const COLLECTIONS_BEFORE_SWEEP_MIN = 1024;

/** Counts the commands that a node has run since it started. Its size depends on nothing that a request chooses. */
export class CommandStatistics {
  readonly byCommand = new Map<string, CommandRecord>();
  /** By the name of the code. Every failed statement of a batch counts. */
  readonly errors = new Map<string, number>();
  /** As in MongoDB, every statement of a batch of writes is an operation. */
  readonly operations: Record<Kind, number> = { insert: 0, query: 0, update: 0, delete: 0, getmore: 0, command: 0 };
  readonly latencies = { reads: new Usage(), writes: new Usage(), commands: new Usage() };
  readonly #byCollection = new Map<Namespace, CollectionUsage>();
  #collectionsBeforeSweep = COLLECTIONS_BEFORE_SWEEP_MIN;

  constructor(private readonly catalog: Collections) {}

  get byCollection(): ReadonlyMap<Namespace, CollectionUsage> {
    this.#forgetDropped();
    return this.#byCollection;
  }

  record({ name, isWrite, namespace, elapsedMs, hasFailed }: Outcome): void {
    const command = this.byCommand.get(name) ?? this.#addCommand(name);
    const { kind } = command;
    command.count++;
    if (hasFailed) command.failedCount++;
    if (!isWrite || kind === 'command') this.operations[kind]++;
    if (elapsedMs === undefined) return;
    command.latency.add(elapsedMs);
    this.latencies[isWrite ? 'writes' : READS.has(name) ? 'reads' : 'commands'].add(elapsedMs);
    const usage = namespace && (this.#byCollection.get(namespace) ?? this.#addCollection(namespace));
    if (!usage) return;
    usage[kind].add(elapsedMs);
    usage[isWrite ? 'writes' : 'reads'].add(elapsedMs);
  }

  countError(codeName: string): void {
    const name = this.errors.has(codeName) || this.errors.size < ERROR_NAMES_MAX ? codeName : 'Other';
    this.errors.set(name, (this.errors.get(name) ?? 0) + 1);
  }

  #addCommand(name: string): CommandRecord {
    const record = new CommandRecord(name);
    this.byCommand.set(name, record);
    return record;
  }

  #addCollection(namespace: Namespace): CollectionUsage | undefined {
    if (!this.catalog.get(namespace)) return undefined;
    if (this.#byCollection.size >= this.#collectionsBeforeSweep) this.#forgetDropped();
    const usage = Object.fromEntries([...KINDS, 'reads', 'writes'].map((key) => [key, new Usage()])) as CollectionUsage;
    this.#byCollection.set(namespace, usage);
    return usage;
  }

  #forgetDropped(): void {
    for (const namespace of this.#byCollection.keys()) {
      if (!this.catalog.get(namespace)) this.#byCollection.delete(namespace);
    }
    this.#collectionsBeforeSweep = Math.max(COLLECTIONS_BEFORE_SWEEP_MIN, 2 * this.#byCollection.size);
  }
}
