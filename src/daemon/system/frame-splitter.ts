/** Cuts what arrives on a connection into frames, each of which is a header that gives the length of a body. */
export class FrameSplitter {
  #chunks: Buffer[] = [];
  #bufferedBytes = 0;
  #neededBytes = 0;

  /** @param bodyBytesAt Reads the header at that offset, as soon as it has arrived. */
  constructor(
    private readonly headerBytes: number,
    private readonly bodyBytesAt: (bytes: Buffer, at: number) => number,
  ) {}

  /** The frames that this chunk completes, each with its header. */
  add(chunk: Buffer): Buffer[] {
    this.#chunks.push(chunk);
    this.#bufferedBytes += chunk.length;
    // Joining chunks only once a frame is whole keeps a large one from being copied again and again.
    if (this.#bufferedBytes < this.#neededBytes) return [];
    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    const frames: Buffer[] = [];
    let start = 0;
    for (;;) {
      const leftBytes = bytes.length - start;
      this.#neededBytes = this.headerBytes + (leftBytes < this.headerBytes ? 0 : this.bodyBytesAt(bytes, start));
      if (leftBytes < this.#neededBytes) break;
      frames.push(bytes.subarray(start, start + this.#neededBytes));
      start += this.#neededBytes;
    }
    this.#chunks = start < bytes.length ? [bytes.subarray(start)] : [];
    this.#bufferedBytes = bytes.length - start;
    return frames;
  }
}
