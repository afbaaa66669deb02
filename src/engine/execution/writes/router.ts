import { randomBytes } from 'node:crypto';
import { Doc } from '../../base/bson/document.js';
import { parseNamespace } from '../../base/namespace.js';
import { isOperationId, operationOf } from '../../base/origin.js';
import type { NodeId } from '../../base/peers.js';
import { Operation } from '../../base/time/operation.js';
import type { Search } from '../../base/time/search-tally.js';
import { Method } from '../../cluster/rpc.js';
import type { WriteId } from '../../storage/journal/record.js';
import { PlainWrite } from './commit/plain-write.js';
import type { WriteServices } from './commit/services.js';
import { hasLongFilter, prepareFilters } from './forwarded-filters.js';
import { keyOf, type WriteRequest, type WriteResult } from './request.js';

interface ForwardedResult {
  readonly result: WriteResult;
  /** What the leader examined, for the log of slow operations on the node that the client sent the write to. */
  readonly search: Search | undefined;
}

const WRITE = new Method<{ request: WriteRequest; timeoutMs: number | undefined }, ForwardedResult>('write');
/** Names a write by its session. */
const KILL = new Method<string | undefined, boolean>('killWrite');

/**
 * Sends each write to the leader of its first statement's range, so that writes to one document meet on one node
 * and build on each other. If the leader does not answer, this node runs the write under the same id.
 */
export class WriteRouter {
  /** Ids for writes that came without one. Reusing their sessions keeps the replicated table small. */
  readonly #idleIds: WriteId[] = [];
  /** The writes that other nodes have sent here, by session. */
  readonly #received = new Map<string | undefined, Operation>();

  constructor(private readonly services: WriteServices) {
    const { links, clock, scheduler } = services.core;
    links.service.on(WRITE, async ({ request, timeoutMs }) => {
      const operation = new Operation(scheduler, timeoutMs);
      this.#received.set(request.id?.session, operation);
      try {
        checkForwarded(request);
        await clock.turn();
        if (request.statements.some(hasLongFilter))
          await operation.run(prepareFilters(request, services.core.state.catalog));
        const result = await new PlainWrite(services, request, operation).run();
        const { searches } = operation;
        return {
          result,
          search: searches && { planSummary: searches.planSummary, examinedCount: searches.examinedCount },
        };
      } finally {
        this.#received.delete(request.id?.session);
      }
    });
    links.service.on(KILL, (session) => {
      this.#received.get(session)?.kill();
      return true;
    });
  }

  write(request: WriteRequest, operation: Operation): Promise<WriteResult> {
    const leader = this.#remoteLeaderOf(request);
    return leader ? this.#forward(leader, request, operation) : new PlainWrite(this.services, request, operation).run();
  }

  #remoteLeaderOf({ namespace, statements: [first] }: WriteRequest): NodeId | undefined {
    const { state, nodeId, links } = this.services.core;
    const collection = state.members.isAlone ? undefined : state.catalog.get(namespace);
    const leader = collection && first && state.ranges.holding(collection.space, keyOf(first) ?? '')?.leader;
    return leader && leader !== nodeId && links.isUp(leader) ? leader : undefined;
  }

  async #forward(leader: NodeId, given: WriteRequest, operation: Operation): Promise<WriteResult> {
    const id = given.id ?? this.#idleIds.pop() ?? { session: randomBytes(16).toString('hex'), txnNumber: 1 };
    const request = { ...given, id };
    const { links } = this.services.core;
    const stopListening = operation.onKill(() => void links.ask(leader, KILL, id.session));
    try {
      const asked = links.ask(leader, WRITE, { request, timeoutMs: operation.remainingMs });
      const answer = await operation.finish(asked);
      if (answer?.search) operation.beginSearch(answer.search);
      return answer?.result ?? (await new PlainWrite(this.services, request, operation).run());
    } finally {
      stopListening();
      if (!given.id) this.#idleIds.push({ session: id.session, txnNumber: id.txnNumber + 1 });
    }
  }
}

/** These go into the journal as they are, and a record that cannot be applied would halt every node. */
function checkForwarded({ namespace, id, origin }: WriteRequest): void {
  const isSound =
    typeof namespace === 'string' &&
    typeof id?.session === 'string' &&
    Number.isSafeInteger(id.txnNumber) &&
    (origin === undefined || (origin instanceof Doc && isOperationId(operationOf(origin))));
  if (!isSound) throw new Error('a forwarded write is malformed');
  parseNamespace(namespace);
}
