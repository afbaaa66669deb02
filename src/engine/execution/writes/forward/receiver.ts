import { Doc } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import { parseNamespace } from '../../../base/namespace.js';
import { isOperationId, operationOf } from '../../../base/origin.js';
import { Deferred } from '../../../base/structures/deferred.js';
import { Operation } from '../../../base/time/operation.js';
import type { Search } from '../../../base/time/search-tally.js';
import { isUnavailability } from '../../../cluster/links.js';
import { Method, type PeerError, packError } from '../../../cluster/rpc.js';
import { PlainWrite } from '../commit/plain-write.js';
import type { WriteServices } from '../commit/services.js';
import type { WriteRequest, WriteResult } from '../request.js';
import { hasLongFilter, prepareFilters } from './filters.js';

export type ForwardedWrite = readonly [request: WriteRequest, timeoutMs: number | undefined];

/** `search` is what the leader examined, for the gateway's log of slow operations. */
export type Answer = readonly [result: WriteResult, search: Search | undefined];

export interface Outcomes {
  /** The writes that have ended since the last reply, each by its place in the batch. */
  readonly ended: readonly (readonly [place: number, outcome: Answer | PeerError])[];
  /** Set while others have not. */
  readonly ticket: string | undefined;
}

/** Answers as soon as any of the writes has ended, so that one which waits for a lock holds up no other. */
export const WRITE = new Method<readonly ForwardedWrite[], Outcomes>('write');
/** Answers likewise for the rest of a batch, or with null if this node no longer knows the ticket. */
export const COLLECT = new Method<string, Outcomes | null>('collectWrites');
/** Names a write by its session. */
export const KILL = new Method<string | undefined, boolean>('killWrite');

/** A gateway comes back with a ticket at once, unless it has died or frozen. */
const TICKET_MS = 5000;

/** The writes of one call. */
interface Batch {
  ended: [place: number, outcome: Answer | PeerError][];
  runningCount: number;
  /** An error that is this node's and not a write's. The gateway then runs what is left itself. */
  failure: unknown;
  /** Resolves when there is something to tell. */
  news: Deferred;
}

/** Runs the writes that gateways forward to this node, as the leader of their ranges. */
export class WriteReceiver {
  /** By session. */
  readonly #running = new Map<string | undefined, Operation>();
  readonly #uncollected = new Map<string, { readonly batch: Batch; readonly cancelExpiry: () => void }>();
  #ticketCount = 0;

  constructor(private readonly services: WriteServices) {}

  serve(): void {
    const { links, clock } = this.services.core;
    links.service.on(WRITE, async (writes) => {
      for (const write of writes) checkForwarded(write);
      const batch: Batch = { ended: [], runningCount: writes.length, failure: undefined, news: new Deferred() };
      // Evaluation has a turn of its own, since a large request has used up this one.
      const turn = clock.turn();
      for (const [place, write] of writes.entries()) void this.#run(batch, place, write, turn);
      return this.#collect(batch);
    });
    links.service.on(COLLECT, (ticket) => {
      const kept = this.#uncollected.get(ticket);
      this.#uncollected.delete(ticket);
      kept?.cancelExpiry();
      return kept ? this.#collect(kept.batch) : null;
    });
    links.service.on(KILL, (session) => {
      this.#running.get(session)?.kill();
      return true;
    });
  }

  /** Never rejects. */
  async #run(batch: Batch, place: number, [request, timeoutMs]: ForwardedWrite, turn: Promise<void>): Promise<void> {
    const { scheduler, state } = this.services.core;
    const operation = new Operation(scheduler, timeoutMs);
    this.#running.set(request.id?.session, operation);
    try {
      await turn;
      if (request.statements.some(hasLongFilter)) await operation.run(prepareFilters(request, state.catalog));
      const result = await new PlainWrite(this.services, request, operation).run();
      const { searches } = operation;
      const search = searches && { planSummary: searches.planSummary, examinedCount: searches.examinedCount };
      batch.ended.push([place, [result, search]]);
    } catch (error) {
      if (error instanceof CommandError && !isUnavailability(error)) batch.ended.push([place, packError(error)]);
      else batch.failure ??= error;
    }
    this.#running.delete(request.id?.session);
    batch.runningCount--;
    batch.news.resolve();
  }

  async #collect(batch: Batch): Promise<Outcomes> {
    if (batch.runningCount > 0) await batch.news.promise;
    // Those that shared a record end within one turn.
    if (batch.runningCount > 0) await this.services.core.clock.turn();
    if (batch.failure) throw batch.failure;
    const { ended } = batch;
    return { ended, ticket: batch.runningCount > 0 ? this.#keep(batch) : undefined };
  }

  #keep(batch: Batch): string {
    const { clock, writer } = this.services.core;
    const ticket = `${writer.incarnation}/${++this.#ticketCount}`;
    batch.ended = [];
    batch.news = new Deferred();
    const cancelExpiry = clock.after(TICKET_MS, () => this.#uncollected.delete(ticket));
    this.#uncollected.set(ticket, { batch, cancelExpiry });
    return ticket;
  }
}

/** These go into the journal as they are, and a record that cannot be applied would halt every node. */
function checkForwarded([{ namespace, id, origin }, timeoutMs]: ForwardedWrite): void {
  const isSound =
    (timeoutMs === undefined || typeof timeoutMs === 'number') &&
    typeof namespace === 'string' &&
    typeof id?.session === 'string' &&
    Number.isSafeInteger(id.txnNumber) &&
    (origin === undefined || (origin instanceof Doc && isOperationId(operationOf(origin))));
  if (!isSound) throw new Error('a forwarded write is malformed');
  parseNamespace(namespace);
}
