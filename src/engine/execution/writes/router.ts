import { randomBytes } from 'node:crypto';
import type { NodeId } from '../../base/peers.js';
import type { Operation } from '../../base/time/operation.js';
import type { WriteId } from '../../storage/journal/record.js';
import { PlainWrite } from './commit/plain-write.js';
import type { WriteServices } from './commit/services.js';
import { WriteForwarder } from './forward/forwarder.js';
import { WriteReceiver } from './forward/receiver.js';
import { keyOf, type WriteRequest, type WriteResult } from './request.js';

/**
 * Sends each write to the leader of its first statement's range, so that writes to one document meet on one node
 * and build on each other. Inserts go there too: three nodes that each append their own take three times the records.
 * If the leader does not answer, this node runs the write under the same id.
 */
export class WriteRouter {
  /** Ids for writes that came without one. Reusing their sessions keeps the replicated table small. */
  readonly #idleIds: WriteId[] = [];
  readonly #forwarder: WriteForwarder;

  constructor(private readonly services: WriteServices) {
    this.#forwarder = new WriteForwarder(services.core);
    new WriteReceiver(services).serve();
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
    const request = given.id ? given : { ...given, id };
    const stopListening = operation.onKill(() => void this.#forwarder.kill(leader, id.session));
    try {
      const answer = await operation.finish(this.#forwarder.forward(leader, request, operation.remainingMs));
      if (!answer) return await new PlainWrite(this.services, request, operation).run();
      const [result, search] = answer;
      if (search) operation.beginSearch(search);
      return result;
    } finally {
      stopListening();
      if (!given.id) this.#idleIds.push({ session: id.session, txnNumber: id.txnNumber + 1 });
    }
  }
}
