import type { Key } from '../../../base/bson/key.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { KeyOrder } from './key-order.js';
import type { ValueList } from './value-lists.js';

/** Writes go to SQLite in pieces of about this size. */
const PIECE_BYTES = 256 * 1024;
/** What a write takes in memory besides its key and value. */
const WRITE_OVERHEAD_BYTES = 64;

/** Consecutive writes to one space, a list for each of their parts. */
export interface Piece<V> {
  readonly keys: Key[];
  readonly times: ClusterTime[];
  /** The row that keeps the version which a write supersedes, or 0 if it supersedes none. */
  readonly pastRows: number[];
  readonly values: ValueList<V>;
}

/** One write of a key. */
export class Version<V> {
  /** Whether the key's first unsaved write was an insert. */
  readonly isOfNewKey: boolean;

  constructor(
    private readonly piece: Piece<V>,
    private readonly place: number,
    readonly older: Version<V> | undefined,
  ) {
    this.isOfNewKey = older ? older.isOfNewKey : piece.pastRows[place] === 0 && this.time > 0;
  }

  get time(): ClusterTime {
    return this.piece.times[this.place] as ClusterTime;
  }

  /** Undefined if the write deleted the key. */
  get value(): V | undefined {
    return this.piece.values.at(this.place);
  }
}

/**
 * The writes to one space between two checkpoints. Most are saved before anything reads them, so they are only listed
 * as they come, and the first read after that indexes them.
 */
export class UnsavedRows<V extends Buffer | string> {
  readonly pieces: Piece<V>[] = [];
  #pieceBytes = 0;
  #count = 0;
  /** The piece, and the place in it, of the first write that has yet to be indexed. */
  #nextPiece = 0;
  #nextPlace = 0;
  #indexedCount = 0;
  readonly #latest = new Map<Key, Version<V>>();
  readonly #order = new KeyOrder();

  /** @param newValues Is told how many bytes to expect. */
  constructor(private readonly newValues: (expectedBytes: number) => ValueList<V>) {}

  /** Returns what the write takes in memory. */
  add(key: Key, value: V | undefined, time: ClusterTime, pastRow: number): number {
    const bytes = WRITE_OVERHEAD_BYTES + key.length + (value?.length ?? 0);
    let piece = this.pieces[this.pieces.length - 1];
    if (!piece || this.#pieceBytes + bytes > PIECE_BYTES) {
      // A space that has filled one piece is likely to fill the next.
      piece = {
        keys: [],
        times: [],
        pastRows: [],
        values: this.newValues(piece ? Math.max(PIECE_BYTES, bytes) : bytes),
      };
      this.pieces.push(piece);
      this.#pieceBytes = 0;
    }
    piece.keys.push(key);
    piece.times.push(time);
    piece.pastRows.push(pastRow);
    piece.values.push(value);
    this.#pieceBytes += bytes;
    this.#count++;
    return bytes;
  }

  /** The last write of the key at or before that time. */
  find(key: Key, at: ClusterTime): Version<V> | undefined {
    this.#index();
    let version = this.#latest.get(key);
    while (version && version.time > at) version = version.older;
    return version;
  }

  /** Every key that has been written. */
  get keys(): KeyOrder {
    this.#index();
    return this.#order;
  }

  #index(): void {
    for (; this.#indexedCount < this.#count; this.#indexedCount++) {
      if (this.#nextPlace === this.pieces[this.#nextPiece]?.keys.length) {
        this.#nextPiece++;
        this.#nextPlace = 0;
      }
      const piece = this.pieces[this.#nextPiece] as Piece<V>;
      const key = piece.keys[this.#nextPlace] as Key;
      const older = this.#latest.get(key);
      this.#latest.set(key, new Version(piece, this.#nextPlace++, older));
      if (!older) this.#order.add(key);
    }
  }
}
