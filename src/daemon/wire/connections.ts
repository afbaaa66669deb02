import { CommandError } from '../../engine/base/errors.js';
import { GREETING_MS_MAX, STRANGER_IDLE_MS_MAX, TRANSIT_MS_MAX } from '../../engine/base/limits.js';
import { MEMORY } from '../../engine/base/memory.js';
import type { Connection, Responder } from './connection.js';

const SWEEP_MS = 1000;
/** What has been under way for over a second may be this many times the pool of replies, which is below its ceiling. */
const TRANSIT_REPLY_POOLS_MAX = 2;
/** A client that has not logged in gives up its place after this much silence. Any sooner, it may be logging in. */
const DISPLACEABLE_AFTER_MS = 2000;
/** A message that grows by less than this between sweeps gives up its reserved memory, so that others can be read. */
const PACE_BYTES_MIN = 256 * 1024;

/** What the sweeps have seen of a connection. The sweeps measure time, so that handling a message need not read a clock. */
interface Observation {
  progress: number;
  /** How long it has made no progress, and for how much of that time a message was half received or half sent. */
  stillMs: number;
  stuckMs: number;
  transitBytes: number;
}

/** A node's connections. It closes those that hold a place or memory and make no use of it. */
export class Connections {
  readonly #observed = new Map<Connection, Observation>();
  /** Connections over the limit, which stay open only to answer their first message with an error. */
  readonly #refused = new Set<Connection>();
  /** The idle connections that had not logged in at the last sweep. The one that has been silent longest is last. */
  #displaceable: Connection[] = [];
  readonly #sweeper = setInterval(() => this.sweep(SWEEP_MS), SWEEP_MS);

  constructor(
    readonly responder: Responder,
    private readonly connectionsMax: number,
  ) {}

  get size(): number {
    return this.#observed.size;
  }

  admit(connection: Connection): void {
    if (this.#observed.size - this.#refused.size >= this.connectionsMax && !this.#displaceStranger()) {
      this.#refused.add(connection);
      const message = `This node has ${this.connectionsMax} connections, which is the limit that --max-connections and its file descriptors allow`;
      connection.refusal = new CommandError('OperationFailed', message);
    }
    this.#observed.set(connection, { progress: 0, stillMs: 0, stuckMs: 0, transitBytes: 0 });
  }

  forget(connection: Connection): void {
    this.#observed.delete(connection);
    this.#refused.delete(connection);
  }

  /** Time is counted in sweeps, so that a pause of this process is not held against its clients. */
  sweep(elapsedMs: number): void {
    const stuck: [Connection, Observation][] = [];
    const idle: [Connection, Observation][] = [];
    for (const entry of this.#observed) {
      const [connection, seen] = entry;
      const isStill = seen.progress === connection.progress;
      seen.progress = connection.progress;
      seen.stillMs = isStill ? seen.stillMs + elapsedMs : 0;
      seen.stuckMs = isStill && connection.transitBytes > 0 ? seen.stuckMs + elapsedMs : 0;
      if (seen.stuckMs > SWEEP_MS && connection.transitBytes - seen.transitBytes < PACE_BYTES_MIN)
        connection.yieldRoom();
      seen.transitBytes = connection.transitBytes;
      const isStranger = this.responder.isStranger(connection);
      if (seen.stillMs > patienceMs(connection, isStranger) || seen.stuckMs > TRANSIT_MS_MAX) this.#drop(connection);
      else if (seen.stuckMs > 0) stuck.push(entry);
      if (isStranger && seen.stillMs >= DISPLACEABLE_AFTER_MS) idle.push(entry);
    }
    this.#displaceable = idle.sort(([, a], [, b]) => a.stillMs - b.stillMs).map(([connection]) => connection);
    let bytes = 0;
    for (const [connection] of stuck.sort(([, a], [, b]) => a.stuckMs - b.stuckMs)) {
      bytes += connection.transitBytes;
      if (bytes > TRANSIT_REPLY_POOLS_MAX * MEMORY.replies.bytesMax) this.#drop(connection);
    }
  }

  close(): void {
    clearInterval(this.#sweeper);
    for (const connection of this.#observed.keys()) connection.close();
  }

  /** Closes an idle connection that has not logged in, so that such clients cannot keep real users out. */
  #displaceStranger(): boolean {
    for (let connection = this.#displaceable.pop(); connection; connection = this.#displaceable.pop()) {
      const isAsSeen = this.#observed.get(connection)?.progress === connection.progress;
      if (!isAsSeen || this.#refused.has(connection)) continue;
      this.#drop(connection);
      return true;
    }
    return false;
  }

  #drop(connection: Connection): void {
    connection.close();
    this.forget(connection);
  }
}

/** How long it may make no progress. A driver's monitor never logs in, so one that has sent a message gets longer. */
function patienceMs({ refusal, progress }: Connection, isStranger: boolean): number {
  if (refusal || (isStranger && progress === 0)) return GREETING_MS_MAX;
  return isStranger ? STRANGER_IDLE_MS_MAX : Number.POSITIVE_INFINITY;
}
