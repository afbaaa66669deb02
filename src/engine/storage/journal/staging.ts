import { type EncodedCommit, ITEM_OVERHEAD_BYTES, type Proposal } from './proposal.js';
import type { Lane, Part } from './record.js';

/** How many commits of one node may be partly sent at once. The oldest is never kept waiting for a lane. */
const LANES_MAX = 8;

/** How far a commit's pieces have been sent. */
interface Cursor {
  piece: number;
  offset: number;
}

/**
 * The commits of one node that are too big for a record, and so go ahead in parts. The oldest gets half of the room in
 * each record, so that it ends. Those with the least left get the rest, so that a modest one does not wait for a huge one.
 */
export class Staging {
  /** In order of arrival. */
  readonly #waiting = new Map<Proposal, Cursor>();

  get size(): number {
    return this.#waiting.size;
  }

  get proposals(): Proposal[] {
    return [...this.#waiting.keys()];
  }

  /** The lanes that hold parts which are still wanted. */
  get lanes(): Lane[] {
    return this.proposals.flatMap(({ lane }) => lane ?? []);
  }

  add(proposal: Proposal): void {
    this.#waiting.set(proposal, { piece: 0, offset: 0 });
  }

  delete(proposal: Proposal): void {
    this.#waiting.delete(proposal);
  }

  /** The parts for the next record. */
  takeParts(roomBytes: number): Part[] {
    const [oldest, ...others] = this.proposals.filter(({ unsentBytes }) => unsentBytes > 0);
    if (!oldest) return [];
    const parts: Part[] = [];
    let leftBytes = roomBytes;
    const send = (proposal: Proposal, bytesMax: number) => {
      if (bytesMax <= ITEM_OVERHEAD_BYTES) return;
      const part = this.#cut(proposal, bytesMax - ITEM_OVERHEAD_BYTES);
      parts.push(part);
      leftBytes -= ITEM_OVERHEAD_BYTES + part.bytes.length;
    };
    for (const proposal of others.sort((a, b) => a.unsentBytes - b.unsentBytes)) {
      if (proposal.unsentBytes >= oldest.unsentBytes) break;
      if (proposal.lane !== undefined || this.lanes.length < LANES_MAX) send(proposal, leftBytes - (roomBytes >> 1));
    }
    send(oldest, leftBytes);
    return parts;
  }

  #cut(proposal: Proposal, bytesMax: number): Part {
    const { pieces } = proposal.content as EncodedCommit;
    const cursor = this.#waiting.get(proposal) as Cursor;
    const length = Math.min(bytesMax, proposal.unsentBytes);
    const bytes = Buffer.allocUnsafe(length);
    for (let at = 0; at < length; ) {
      const piece = pieces[cursor.piece] as Buffer;
      const copied = piece.copy(bytes, at, cursor.offset);
      at += copied;
      cursor.offset += copied;
      if (cursor.offset === piece.length) Object.assign(cursor, { piece: cursor.piece + 1, offset: 0 });
    }
    proposal.unsentBytes -= length;
    proposal.lane ??= this.#freeLane();
    return { lane: proposal.lane, bytes };
  }

  #freeLane(): Lane {
    const { lanes } = this;
    let lane = 0;
    while (lanes.includes(lane)) lane++;
    return lane;
  }
}
