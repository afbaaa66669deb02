import { SCRUB_BYTES_A_SECOND } from '../../base/limits.js';
import type { LocalCore } from '../../cluster/core.js';
import { partsOf, SegmentDamage } from '../../storage/history/archive/files.js';

const PIECE_BYTES = 1024 * 1024;
/** The rest between two pieces. */
export const SCRUB_MS = (1000 * PIECE_BYTES) / SCRUB_BYTES_A_SECOND;

/** Reads through the store and history without end, so that damage is found while another node can still mend it. */
export class Scrubber {
  #storeAt = 0;
  #segmentPieces: Iterator<() => void> = [].values();

  constructor(private readonly core: LocalCore) {}

  checkStore(): void {
    const { store } = this.core.replica;
    if (this.#storeAt >= store.bytes) this.#storeAt = 0;
    if (store.checkPages(this.#storeAt, PIECE_BYTES)) this.#storeAt += PIECE_BYTES;
  }

  checkHistory(): void {
    const { done, value } = this.#segmentPieces.next();
    if (done) this.#segmentPieces = this.#listSegmentPieces();
    else this.#check(value);
  }

  /** History notes the damage, and the reconciler sees to it. */
  #check(piece: () => void): void {
    try {
      this.core.replica.history.readSound(piece);
    } catch (error) {
      if (!(error instanceof SegmentDamage)) throw error;
    }
  }

  *#listSegmentPieces(): Generator<() => void> {
    const { archive } = this.core.replica.history;
    for (const copy of archive.files.all()) {
      for (const part of partsOf(copy)) {
        for (let start = 0; start < copy[part] && archive.files.get(copy.segment) === copy; start += PIECE_BYTES) {
          yield () => archive.check(copy, part, start, PIECE_BYTES);
        }
      }
    }
  }
}
