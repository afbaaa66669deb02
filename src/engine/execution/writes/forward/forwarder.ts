import { Doc } from '../../../base/bson/document.js';
import type { NodeId } from '../../../base/peers.js';
import { Deferred } from '../../../base/structures/deferred.js';
import type { WriteCore } from '../../../cluster/core.js';
import { unpackError } from '../../../cluster/rpc.js';
import type { WriteRequest } from '../request.js';
import { type Answer, COLLECT, type ForwardedWrite, KILL, WRITE } from './receiver.js';

/** These keep a batch, and the reply to it, far below the largest message between nodes. */
const BATCH_WRITES_MAX = 128;
const BATCHED_BYTES_MAX = 16 * 1024;

interface Sent {
  readonly write: ForwardedWrite;
  readonly answer: Deferred<Answer | undefined>;
}

/** Sends writes to their ranges' leaders. The small ones of one turn of the event loop share a call. */
export class WriteForwarder {
  readonly #unsent = new Map<NodeId, Sent[]>();

  constructor(private readonly core: Pick<WriteCore, 'links' | 'clock'>) {}

  /** Undefined if the leader is unavailable, in which case it may or may not have acted on the write. */
  forward(leader: NodeId, request: WriteRequest, timeoutMs: number | undefined): Promise<Answer | undefined> {
    const sent: Sent = { write: [request, timeoutMs], answer: new Deferred() };
    if (isSmall(request)) this.#batchFor(leader).push(sent);
    else void this.#send(leader, [sent]);
    return sent.answer.promise;
  }

  async kill(leader: NodeId, session: string): Promise<void> {
    // The write may still be waiting for its batch to leave.
    await this.core.clock.turn();
    await this.core.links.ask(leader, KILL, session);
  }

  #batchFor(leader: NodeId): Sent[] {
    const open = this.#unsent.get(leader);
    if (open && open.length < BATCH_WRITES_MAX) return open;
    const batch: Sent[] = [];
    this.#unsent.set(leader, batch);
    void this.core.clock.turn().then(() => {
      if (this.#unsent.get(leader) === batch) this.#unsent.delete(leader);
      return this.#send(leader, batch);
    });
    return batch;
  }

  /** Never rejects. */
  async #send(leader: NodeId, batch: readonly Sent[]): Promise<void> {
    const { links } = this.core;
    const writes = batch.map(({ write }) => write);
    const unanswered = new Map(batch.entries());
    try {
      for (let outcomes = await links.ask(leader, WRITE, writes); outcomes; ) {
        for (const [place, outcome] of outcomes.ended) {
          const answer = unanswered.get(place)?.answer;
          unanswered.delete(place);
          if ('code' in outcome) answer?.reject(unpackError(outcome));
          else answer?.resolve(outcome);
        }
        if (outcomes.ticket === undefined) break;
        outcomes = (await links.ask(leader, COLLECT, outcomes.ticket)) ?? undefined;
      }
      for (const { answer } of unanswered.values()) answer.resolve(undefined);
    } catch (error) {
      for (const { answer } of unanswered.values()) answer.reject(error);
    }
  }
}

/** Whether both the request and its result are. */
function isSmall({ statements, variables }: WriteRequest): boolean {
  const [statement] = statements;
  if (!statement || statements.length > 1) return false;
  if (statement.kind !== 'insert' && statement.returns) return false;
  return bytesOf(variables) + bytesOf(Object.values(statement)) <= BATCHED_BYTES_MAX;
}

function bytesOf(value: unknown): number {
  if (value instanceof Doc) return value.byteLength;
  if (typeof value === 'string') return value.length;
  return Array.isArray(value) ? value.reduce((total: number, each) => total + bytesOf(each), 0) : 0;
}
