import { compressSync, uncompressSync } from 'lz4-napi';

/** etcd holds its last 6,000 Raft entries in memory whatever is trimmed, so their usual size bounds its heap. */
const VALUE_BYTES_TARGET = 64 * 1024;
/** However well records compress, one of this many times the target is applied in a few milliseconds. */
const RATIO_MAX = 8;
/** By how much records may grow from one to the next. It is slow, so that a value far over the target is rare. */
const GROWTH_MAX = 1.25;
/** A shorter record costs etcd the same whether or not it is compressed. */
const COMPRESSED_BYTES_MIN = 4096;
/** Begins a compressed value. No MessagePack value begins with it. */
const MARK = Buffer.of(0xc1);

/** Turns records into the values that etcd stores, and learns how long a record can be for a value of the usual size. */
export class RecordCompressor {
  recordBytesMax = VALUE_BYTES_TARGET;

  compress(record: Buffer): Buffer {
    if (record.length < COMPRESSED_BYTES_MIN) return record;
    const compressed = compressSync(record);
    const ratio = Math.min(Math.max(record.length / compressed.length, 1), RATIO_MAX);
    this.recordBytesMax = Math.floor(Math.min(ratio * VALUE_BYTES_TARGET, GROWTH_MAX * this.recordBytesMax));
    return compressed.length < record.length ? Buffer.concat([MARK, compressed]) : record;
  }
}

export const recordIn = (value: Buffer): Buffer => (value[0] === MARK[0] ? uncompressSync(value.subarray(1)) : value);
