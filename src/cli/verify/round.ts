import { setTimeout as sleep } from 'node:timers/promises';
import type { Db } from 'mongodb';
import type { Evidence } from './checker/evidence.js';
import { attempt, type Cluster, insist, type Node, PATIENCE_MS } from './cluster.js';
import type { Random } from './random.js';
import { Reader } from './readers.js';
import { Reshaper } from './reshaper.js';
import type { Tally } from './tally.js';
import { COLLECTIONS, Workload } from './workload.js';

/** The rest between steps of everything but the writers. */
const REST_MS = 50;

/** Whether a node's stream was read to the end. `away`: the cluster did not count the node as live by then. */
export type StreamState = 'complete' | 'away' | 'stalled';

/** One stretch of load on one scratch database, which leaves its evidence complete. */
export class Round {
  readonly #workload: Workload;
  readonly #readers: readonly Reader[];
  /** Aborted when the round ends, or with the first error that no fault explains. */
  readonly #end = new AbortController();
  readonly #signal = this.#end.signal;
  readonly #loops: Promise<void>[] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly database: Db,
    private readonly evidence: Evidence,
    private readonly random: Random,
    private readonly tally: Tally,
  ) {
    this.#workload = new Workload(database, evidence);
    this.#readers = cluster.nodes.map((node) => new Reader(node, database.databaseName, evidence, random.fork()));
  }

  /** Gives the state of each node's stream. However it ends, no request of its own is left running. */
  async run(writerCount: number, isOver: () => boolean): Promise<Map<string, StreamState>> {
    try {
      for (const reader of this.#readers) void this.#repeat(() => reader.follow(this.#signal));
      await this.#workload.openAccounts(this.#signal);
      await this.#load(writerCount, isOver);
      await this.#readBack();
      this.evidence.last = await this.#insist(() => this.#workload.insert(1));
      return await this.#awaitStreams();
    } finally {
      this.#end.abort();
      await Promise.all(this.#loops);
    }
  }

  async #load(writerCount: number, isOver: () => boolean): Promise<void> {
    const workload = this.#workload;
    const reshaper = new Reshaper(this.cluster, this.database.databaseName, workload, this.random.fork(), this.tally);
    const writers = Array.from({ length: writerCount }, () => this.random.fork()).map(
      (random) => () => workload.write(random),
    );
    const observers = this.#readers.map((reader) => async () => {
      if (await reader.resume()) this.tally.resumes++;
      await workload.audit(reader.node, 'accounts');
      await workload.audit(reader.node, 'counters');
    });
    await Promise.all([
      ...writers.map((step) => this.#repeat(step, isOver)),
      ...[...observers, () => reshaper.reshape()].map((step) =>
        this.#repeat(() => step().then(() => sleep(REST_MS)), isOver),
      ),
    ]);
    this.#signal.throwIfAborted();
  }

  /** Reads all the data on every live node, to compare with what the stream rebuilds. */
  async #readBack(): Promise<void> {
    const done = new Set<Node>();
    await this.#insist(async () => {
      const live = await this.cluster.liveNodeIds();
      for (const node of this.cluster.nodes.filter((node) => live.includes(node.id) && !done.has(node))) {
        for (const collection of COLLECTIONS) await this.#workload.audit(node, collection);
        done.add(node);
      }
    });
  }

  async #awaitStreams(): Promise<Map<string, StreamState>> {
    for (const deadlineMs = performance.now() + PATIENCE_MS; ; await sleep(REST_MS)) {
      this.#signal.throwIfAborted();
      const live = await this.#insist(() => this.cluster.liveNodeIds());
      const stateOf = ({ node, hasReadToEnd }: Reader): StreamState =>
        hasReadToEnd ? 'complete' : live.includes(node.id) ? 'stalled' : 'away';
      const states = this.#readers.map(stateOf);
      if ((states.includes('complete') && !states.includes('stalled')) || performance.now() > deadlineMs) {
        return new Map(this.#readers.map((reader) => [reader.node.id, stateOf(reader)]));
      }
    }
  }

  #insist<T>(step: () => Promise<T>): Promise<T> {
    return insist(step, this.#signal);
  }

  #repeat(step: () => Promise<unknown>, isOver = () => false): Promise<void> {
    const loop = async () => {
      while (!this.#signal.aborted && !isOver()) await attempt(step);
    };
    const running = loop().catch((error) => this.#end.abort(error));
    this.#loops.push(running);
    return running;
  }
}
