import { randomBytes } from 'node:crypto';
import type { Doc } from '../../../engine/base/bson/document.js';
import type { Timestamp } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { CURSORS_MAX, SESSION_LIFETIME_MS } from '../../../engine/base/limits.js';
import { checkRoomForQuery, MEMORY, noRoomForQuery, SLAB_BYTES } from '../../../engine/base/memory.js';
import type { Reservation } from '../../../engine/base/structures/memory-pool.js';
import type { QueryCursor } from '../../../engine/execution/reads/cursor.js';
import { TailingCursor } from '../../../engine/execution/reads/tailing.js';
import type { Transaction } from '../../../engine/execution/transactions/transaction.js';
import { ChangeStream } from '../../../engine/services/streams/stream.js';
import type { AccountId } from '../../../engine/storage/access/account.js';
import type { Need } from '../../../engine/storage/access/actions.js';

export interface Batch {
  readonly documents: readonly Doc[];
  readonly isLast: boolean;
  readonly resumeToken?: Doc;
}

export interface Cursor {
  readonly source: QueryCursor | ChangeStream;
  /** What its compiled command and its plan hold. */
  compiledBytes: number;
  /** Counts those, and what it has read ahead. */
  readonly memory: Reservation;
  readonly namespace: string;
  /** The UUID of the user who opened it, if one did, and what that user must still hold at every batch. */
  readonly owner: string | undefined;
  readonly needs: readonly Need[];
  /** A batch whose user lost the right to it while it was being made. It is sent next if the right is granted again. */
  withheld: Batch | undefined;
  /** A `getMore` must come from the same session and transaction. */
  readonly session: string | undefined;
  readonly transaction: Transaction | undefined;
  /** Of a snapshot read, repeated in every batch. */
  readonly atClusterTime: Timestamp | undefined;
  /** How long it may be idle. While its session is in use it stays open all the same. */
  readonly idleMsMax: number;
  /** Undefined while a `getMore` has it. */
  idleSinceMs: number | undefined;
  /** Behind a load balancer a driver can reach it through this connection alone, so it ends with that. */
  readonly pinnedTo: { readonly isClosed: boolean } | undefined;
  /** What `currentOp` shows of the command that opened it. Set once it is known to outlive that command. */
  opening:
    | {
        readonly command: Doc;
        readonly shape: string | undefined;
        readonly user: AccountId | undefined;
        readonly atMs: number;
      }
    | undefined;
  batchCount: number;
  returnedCount: number;
}

/** Whether a `getMore` waits when it has nothing new. */
export const awaitsChanges = ({ source }: Cursor): boolean =>
  source instanceof ChangeStream || (source instanceof TailingCursor && source.awaitsData);

const SWEEP_MS = 10_000;

/** What any cursor holds in objects, closures and suspended generators. */
const CURSOR_BYTES = 6 * 1024;

const bytesHeldBy = ({ source, compiledBytes }: Cursor): number => CURSOR_BYTES + compiledBytes + source.heldBytes;

const killed = () => new CommandError('CursorKilled', 'the cursor was killed');

/** This node's open cursors. */
export class Cursors {
  readonly #open = new Map<bigint, Cursor>();
  /** The sessions that have cursors, with when each last ran a command on this node or was refreshed. */
  readonly #sessions = new Map<string, { cursorCount: number; usedMs: number }>();
  readonly #sweeper = setInterval(() => this.closeIdle(performance.now()), SWEEP_MS);

  get openCount(): number {
    return this.#open.size;
  }

  get sessions(): Iterable<string> {
    return this.#sessions.keys();
  }

  entries(): Iterable<[bigint, Cursor]> {
    return this.#open;
  }

  get streamCount(): number {
    return this.streams().length;
  }

  streams(): ChangeStream[] {
    return [...this.#open.values()].flatMap(({ source }) => (source instanceof ChangeStream ? [source] : []));
  }

  add(cursor: Cursor): bigint {
    if (this.#open.size >= CURSORS_MAX) {
      throw new CommandError(
        'OperationFailed',
        `This node has ${CURSORS_MAX} open cursors, which is the limit. Close some.`,
      );
    }
    checkRoomForQuery(bytesHeldBy(cursor));
    if (MEMORY.queries.isAtCeiling) throw noRoomForQuery();
    // Above 2^62, so that no driver mistakes it for a small number and sends it back as another type.
    const id = (randomBytes(8).readBigUInt64LE() >> 2n) | (1n << 62n);
    this.#open.set(id, cursor);
    if (cursor.session) {
      const cursorCount = (this.#sessions.get(cursor.session)?.cursorCount ?? 0) + 1;
      this.#sessions.set(cursor.session, { cursorCount, usedMs: performance.now() });
    }
    this.rest(id);
    return id;
  }

  /** Notes that a cursor, if it is still open, waits for its next `getMore`. */
  rest(id: bigint): void {
    const cursor = this.#open.get(id);
    if (!cursor) return;
    cursor.idleSinceMs = performance.now();
    // What a query's stages have made lies in shared slabs.
    cursor.memory.set(bytesHeldBy(cursor) + (cursor.source instanceof ChangeStream ? 0 : 2 * SLAB_BYTES));
  }

  /** Notes that a session is in use, which keeps its cursors open. */
  refreshSession(session: string, nowMs: number): void {
    const use = this.#sessions.get(session);
    if (use) use.usedMs = nowMs;
  }

  get(id: bigint): Cursor | undefined {
    return this.#open.get(id);
  }

  /** Returns whether it was open. */
  kill(id: bigint, reason?: CommandError): boolean {
    const { source, memory, session = '' } = this.#open.get(id) ?? {};
    const use = this.#sessions.get(session);
    if (use && --use.cursorCount === 0) this.#sessions.delete(session);
    memory?.release();
    if (source instanceof ChangeStream) source.close(reason ?? killed());
    else source?.abandon();
    return this.#open.delete(id);
  }

  /** Those of the sessions, or all. */
  killSessions(sessions: ReadonlySet<string | undefined> | undefined): void {
    for (const [id, { session }] of this.#open) if (!sessions || sessions.has(session)) this.kill(id);
  }

  /** A waiting `getMore` fails with the reason, and a later one finds no cursor. Drivers resume on both. */
  failStreams(reason: CommandError): void {
    for (const [id, { source }] of this.#open) if (source instanceof ChangeStream) this.kill(id, reason);
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.killSessions(undefined);
  }

  closeIdle(nowMs: number): void {
    for (const [id, { idleSinceMs = nowMs, idleMsMax, transaction, session = '', pinnedTo }] of this.#open) {
      const hasOutlivedTransaction = transaction && transaction.state !== 'open';
      const use = this.#sessions.get(session);
      const hasLiveSession = use !== undefined && nowMs - use.usedMs <= SESSION_LIFETIME_MS;
      const hasExpired = nowMs - idleSinceMs > idleMsMax && !hasLiveSession;
      if (hasOutlivedTransaction || hasExpired || pinnedTo?.isClosed) this.kill(id);
    }
  }
}
