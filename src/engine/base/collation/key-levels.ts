import { CommandError } from '../errors.js';
import { INDEX_KEY_BYTES_MAX } from '../limits.js';

// A sort key is a series of levels: the letters, then the accents, then the case. Each is compared only if those before
// it are equal. Weights fill 32 bits from the left and are written without their trailing zero bytes, since no weight
// is the start of another.

/** Ends a level, and is below the first byte of every weight. */
const END = 1;
/** In a level of mostly common weights, these come before a weight that is below or above the common one. */
const BELOW = 2;
const ABOVE = 124;
/**
 * A run of common weights is one byte. If something lower follows it, a longer run sorts later, so such runs count up
 * from `RUN_LOW`. If something higher follows, they count down from `RUN_HIGH`. A full run lies between the two.
 */
const RUN_LOW = 3;
const RUN_FULL = 63;
const RUN_HIGH = 123;
const RUN_LENGTH_MAX = 60;

const USUAL_BYTES = 4096;

/** Collects one level of a sort key. It is reused from key to key. */
export class Level {
  readonly #usual: Buffer = Buffer.allocUnsafeSlow(USUAL_BYTES);
  #bytes = this.#usual;
  #length = 0;
  #common = 0;
  #run = 0;

  begin(common = 0): void {
    this.#bytes = this.#usual;
    this.#length = 0;
    this.#common = common;
    this.#run = 0;
  }

  /** For a level that has no common weight. */
  add(weight: number): void {
    this.#reserve(4);
    for (let rest = weight | 0; rest !== 0; rest <<= 8) this.#bytes[this.#length++] = rest >>> 24;
  }

  addCompressed(weight: number): void {
    if (weight === this.#common) {
      this.#run++;
      return;
    }
    const isAbove = weight > this.#common;
    this.#endRun(isAbove);
    this.#addByte(isAbove ? ABOVE : BELOW);
    this.add(weight);
  }

  /** Ends this level and puts the next one after it. */
  append(next: Level): void {
    this.#end();
    next.#endRun(false);
    this.#reserve(next.#length);
    for (let at = 0; at < next.#length; at++) this.#bytes[this.#length++] = next.#bytes[at] as number;
    next.begin();
  }

  finish(): string {
    this.#end();
    const key = this.#bytes.toString('latin1', 0, this.#length);
    this.begin();
    return key;
  }

  #end(): void {
    this.#endRun(false);
    this.#addByte(END);
  }

  #endRun(isBeforeHigher: boolean): void {
    if (this.#run === 0) return;
    for (; this.#run > RUN_LENGTH_MAX; this.#run -= RUN_LENGTH_MAX) this.#addByte(RUN_FULL);
    this.#addByte(isBeforeHigher ? RUN_HIGH - (this.#run - 1) : RUN_LOW + (this.#run - 1));
    this.#run = 0;
  }

  #addByte(byte: number): void {
    this.#reserve(1);
    this.#bytes[this.#length++] = byte;
  }

  #reserve(count: number): void {
    const needed = this.#length + count;
    if (needed <= this.#bytes.length) return;
    if (needed > INDEX_KEY_BYTES_MAX) {
      throw new CommandError(17280, `The collation key of a string exceeds ${INDEX_KEY_BYTES_MAX} bytes`);
    }
    this.#bytes = Buffer.concat([this.#bytes], Math.min(2 * needed, INDEX_KEY_BYTES_MAX));
  }
}
