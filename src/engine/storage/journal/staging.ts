import { type EncodedCommit, ITEM_OVERHEAD_BYTES, type Proposal } from './proposal.js';
import type { Lane, Part } from './record.js';

/** How far one commit has been sent. */
interface Transfer {
  readonly lane: Lane;
  readonly pieces: readonly Buffer[];
  piece: number;
  offset: number;
  partCount: number;
}

/**
 * The commits of one node that are too big for a record, and so go ahead in parts. The oldest gets half of the room in
 * each record, so that it ends. Those with the least left get the rest, so that a modest one does not wait for a huge one.
 */
export class Staging {
  /** In order of arrival. */
  readonly #transfers = new Map<Proposal, Transfer>();
  /** How many parts of each lane are in records that have not been applied yet. */
  readonly #partsInFlight = new Map<Lane, number>();
  #abandoned: Lane[] = [];
  #lastLane = 0;

  get size(): number {
    return this.#transfers.size;
  }

  get proposals(): Proposal[] {
    return [...this.#transfers.keys()];
  }

  /** Those whose parts have all been applied, so that a record can close them. */
  get arrived(): Proposal[] {
    return this.proposals.filter(
      ({ unsentBytes, lane }) => unsentBytes === 0 && !this.#partsInFlight.has(lane as Lane),
    );
  }

  get unsentBytes(): number {
    return this.proposals.reduce((total, { unsentBytes }) => total + unsentBytes, 0);
  }

  add(proposal: Proposal): void {
    const { pieces } = proposal.content as EncodedCommit;
    proposal.lane = ++this.#lastLane;
    this.#transfers.set(proposal, { lane: proposal.lane, pieces, piece: 0, offset: 0, partCount: 0 });
  }

  /** For one that a record closes, which also frees its parts. */
  close(proposal: Proposal): void {
    this.#transfers.delete(proposal);
  }

  /** For one that will never be closed. */
  abandon(proposal: Proposal): void {
    const transfer = this.#transfers.get(proposal);
    if (transfer && transfer.partCount > 0) this.#abandoned.push(transfer.lane);
    this.#transfers.delete(proposal);
  }

  /** The abandoned lanes that the next record can free, because no part of theirs can come after it. */
  takeAbandoned(): Lane[] {
    if (this.#abandoned.length === 0) return [];
    const landed = this.#abandoned.filter((lane) => !this.#partsInFlight.has(lane));
    this.#abandoned = this.#abandoned.filter((lane) => this.#partsInFlight.has(lane));
    return landed;
  }

  /** The parts for the next record. */
  takeParts(roomBytes: number): Part[] {
    if (this.size === 0) return [];
    const [oldest, ...others] = this.proposals.filter(({ unsentBytes }) => unsentBytes > 0);
    if (!oldest) return [];
    others.sort((a, b) => a.unsentBytes - b.unsentBytes);
    const passing = others.filter(({ unsentBytes }) => unsentBytes < oldest.unsentBytes);
    const parts: Part[] = [];
    let leftBytes = roomBytes;
    const send = (proposal: Proposal, bytesMax: number) => {
      if (bytesMax <= ITEM_OVERHEAD_BYTES || proposal.unsentBytes === 0) return;
      const part = this.#cut(proposal, bytesMax - ITEM_OVERHEAD_BYTES);
      parts.push(part);
      leftBytes -= ITEM_OVERHEAD_BYTES + part.bytes.length;
    };
    for (const proposal of passing) send(proposal, leftBytes - (roomBytes >> 1));
    for (const proposal of [oldest, ...others]) send(proposal, leftBytes);
    return parts;
  }

  /** To be told of the parts of each record that has been applied. */
  land(parts: readonly Part[]): void {
    for (const { lane } of parts) {
      const count = (this.#partsInFlight.get(lane) as number) - 1;
      if (count > 0) this.#partsInFlight.set(lane, count);
      else this.#partsInFlight.delete(lane);
    }
  }

  #cut(proposal: Proposal, bytesMax: number): Part {
    const transfer = this.#transfers.get(proposal) as Transfer;
    const { lane, pieces } = transfer;
    const bytes = Buffer.allocUnsafe(Math.min(bytesMax, proposal.unsentBytes));
    for (let at = 0; at < bytes.length; ) {
      const piece = pieces[transfer.piece] as Buffer;
      const copied = piece.copy(bytes, at, transfer.offset);
      at += copied;
      transfer.offset += copied;
      if (transfer.offset === piece.length) Object.assign(transfer, { piece: transfer.piece + 1, offset: 0 });
    }
    proposal.unsentBytes -= bytes.length;
    this.#partsInFlight.set(lane, (this.#partsInFlight.get(lane) ?? 0) + 1);
    return { lane, number: transfer.partCount++, bytes };
  }
}
