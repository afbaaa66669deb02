import { Deferred } from './deferred.js';

/** Memory that many clients' work of one kind draws on. It only counts: what to do when it is full is the user's. */
export class MemoryPool {
  usedBytes = 0;
  /** In the order of arrival, so that a large request is not passed over for ever. */
  readonly #waiting = new Map<Reservation, { readonly bytes: number; readonly granted: Deferred }>();
  #relieved: Deferred | undefined;
  bytesMax: number;

  /** @param ceilingOf Some work is let in though the pool is full. This gives the bytes at which even that stops. */
  constructor(
    private readonly fullSizeBytes: number,
    private readonly ceilingOf = (bytesMax: number) => bytesMax,
  ) {
    this.bytesMax = fullSizeBytes;
  }

  /** Gives it this part of its full size. */
  scale(share: number): void {
    this.bytesMax = Math.floor(share * this.fullSizeBytes);
  }

  get isAtCeiling(): boolean {
    return this.isFull && this.usedBytes >= this.ceilingOf(this.bytesMax);
  }

  /** Resolves when it has next gone below its ceiling. */
  relieved(): Promise<void> {
    this.#relieved ??= new Deferred();
    return this.#relieved.promise;
  }

  count(bytes: number): void {
    this.usedBytes += bytes;
    if (!this.#relieved || this.isAtCeiling) return;
    this.#relieved.resolve();
    this.#relieved = undefined;
  }

  get isFull(): boolean {
    return this.usedBytes >= this.bytesMax;
  }

  get waitingCount(): number {
    return this.#waiting.size;
  }

  enqueue(reservation: Reservation, bytes: number): Promise<void> {
    const granted = new Deferred();
    this.#waiting.set(reservation, { bytes, granted });
    return granted.promise;
  }

  /** Takes the reservation out of the line, if it is there, and gives any room to those who are next. */
  passOn(reservation: Reservation): void {
    if (this.#waiting.size === 0) return;
    this.#waiting.get(reservation)?.granted.resolve();
    this.#waiting.delete(reservation);
    for (const [next, { bytes, granted }] of this.#waiting) {
      if (this.isFull) return;
      this.#waiting.delete(next);
      next.add(bytes);
      granted.resolve();
    }
  }
}

/** What one piece of work holds of a pool. */
export class Reservation {
  bytes = 0;

  constructor(readonly pool: MemoryPool) {}

  /** Adds the bytes whether or not the pool has room for them. */
  add(bytes: number): void {
    this.bytes += bytes;
    this.pool.count(bytes);
  }

  set(bytes: number): void {
    this.add(bytes - this.bytes);
  }

  /** Adds the bytes at once if there is room. If not, it does when its turn comes, and then the promise resolves. */
  request(bytes: number): Promise<void> | undefined {
    if (this.pool.isFull) return this.pool.enqueue(this, bytes);
    return void this.add(bytes);
  }

  /** Gives back all its bytes, and ends any wait for room. The reservation can be used again. */
  release(): void {
    this.set(0);
    this.pool.passOn(this);
  }

  [Symbol.dispose](): void {
    this.release();
  }
}
