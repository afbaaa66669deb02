import { randomBytes } from 'node:crypto';
import type { Db } from 'mongodb';
import { check } from './checker/check.js';
import { Evidence } from './checker/evidence.js';
import { type Violation, violation } from './checker/violation.js';
import { Cluster, insist } from './cluster.js';
import { Random } from './random.js';
import { findOrigin } from './readers.js';
import { Round, type StreamState } from './round.js';
import { Tally } from './tally.js';

/** A long run is checked and forgotten in rounds, which bounds its memory and finds a breach soon. */
const ROUND_MS_MAX = 60_000;

/** How much longer a short run on a slow cluster may go on, until it has done one of everything. */
const OVERTIME_MS_MAX = 10_000;

export interface Findings {
  readonly tally: Tally;
  /** How each node's stream ended, in the last round. */
  readonly streams: ReadonlyMap<string, StreamState>;
  readonly violations: readonly Violation[];
}

/** Loads a cluster and checks what its streams deliver. */
export class Verification {
  #tally = new Tally();
  #evidence: Evidence | undefined;

  /** @param interruption Ends the load early. What has run is still checked. */
  constructor(
    private readonly uri: string,
    private readonly writerCount: number,
    private readonly interruption: AbortSignal,
    private readonly warn: (message: string) => void,
  ) {}

  /** What has been done so far. */
  get tally(): Tally {
    return this.#evidence ? this.#tally.with(this.#evidence) : this.#tally;
  }

  /** Stops after the first round that shows a breach. */
  async run(durationMs: number, seed: number): Promise<Findings> {
    const random = new Random(seed);
    const rounds = Math.ceil(durationMs / ROUND_MS_MAX);
    for (let round = 1; ; round++) {
      const findings = await this.#inScratchDatabase((cluster, database) =>
        this.#round(cluster, database, durationMs / rounds, random.fork()),
      );
      if (findings.violations.length > 0) return findings;
      if (round < rounds && !this.interruption.aborted) continue;
      const missing = findings.tally.missing(findings.streams.size);
      return { ...findings, violations: missing.map((what) => violation('inconclusive', `The run had no ${what}.`)) };
    }
  }

  async #round(cluster: Cluster, database: Db, durationMs: number, random: Random): Promise<Findings> {
    const evidence = new Evidence(await insist(() => findOrigin(database)));
    this.#evidence = evidence;
    const untilMs = performance.now() + durationMs;
    let overtimeEndMs: number | undefined;
    const isOver = () => {
      if (!this.interruption.aborted && performance.now() < untilMs) return false;
      overtimeEndMs ??= performance.now() + OVERTIME_MS_MAX;
      return performance.now() > overtimeEndMs || this.tally.missing(cluster.nodes.length).length === 0;
    };
    const streams = await new Round(cluster, database, evidence, random, this.#tally).run(this.writerCount, isOver);
    this.#tally = this.tally;
    this.#evidence = undefined;
    const stalled = [...streams]
      .filter(([, state]) => state === 'stalled')
      .map(([node]) => violation('inconclusive', `${node} is live, but its stream did not reach the last write.`));
    return { tally: this.#tally, streams, violations: [...check(evidence), ...stalled] };
  }

  async #inScratchDatabase<T>(work: (cluster: Cluster, database: Db) => Promise<T>): Promise<T> {
    const cluster = await Cluster.discover(this.uri);
    const database = cluster.client.db(`tesela_verify_${randomBytes(6).toString('hex')}`);
    try {
      return await work(cluster, database);
    } finally {
      await insist(() => database.dropDatabase()).catch((error: Error) =>
        this.warn(
          `Could not drop the scratch database ${database.databaseName}, so drop it yourself: ${error.message}`,
        ),
      );
      await cluster.close();
    }
  }
}
