// Adds a note to a 64-bit, little-endian ELF executable, which is where Node.js looks for the application inside it.
// The usual tool rewrites the whole file, and on Arm that breaks the symbol table by which native modules link to the
// runtime. This leaves every section where it is, and only appends one segment.

const PT_LOAD = 1;
const PT_NOTE = 4;
const PT_PHDR = 6;
const READABLE = 4;
const SEGMENT_HEADER_BYTES = 56;
/** The largest page that Linux uses on Arm. */
const PAGE_BYTES = 0x10000;

/** Where the file's header has the offset and the number of the segments' headers. */
const TABLE_OFFSET_AT = 32;
const TABLE_LENGTH_AT = 56;

const roundUp = (number, multiple) => Math.ceil(number / multiple) * multiple;
const padded = (bytes) => Buffer.concat([bytes], roundUp(bytes.length, 4));

function readSegment(bytes) {
  const [offset, address, , , memoryBytes] = [8, 16, 24, 32, 40].map((at) => Number(bytes.readBigUInt64LE(at)));
  return { bytes, type: bytes.readUInt32LE(0), offset, address, memoryBytes };
}

function segmentHeader(type, offset, address, length, alignment) {
  const bytes = Buffer.alloc(SEGMENT_HEADER_BYTES);
  bytes.writeUInt32LE(type, 0);
  bytes.writeUInt32LE(READABLE, 4);
  for (const [at, value] of [offset, address, address, length, length, alignment].entries()) {
    bytes.writeBigUInt64LE(BigInt(value), 8 + 8 * at);
  }
  return bytes;
}

function encodeNote(name, content) {
  const sizes = Buffer.alloc(12);
  sizes.writeUInt32LE(name.length + 1, 0);
  sizes.writeUInt32LE(content.length, 4);
  return Buffer.concat([sizes, padded(Buffer.from(`${name}\0`)), padded(content)]);
}

export function withNote(executable, name, content) {
  if (executable.toString('latin1', 0, 6) !== '\x7fELF\x02\x01') {
    throw new Error('Node.js is not a 64-bit, little-endian ELF executable.');
  }
  const tableAt = Number(executable.readBigUInt64LE(TABLE_OFFSET_AT));
  const segments = Array.from({ length: executable.readUInt16LE(TABLE_LENGTH_AT) }, (_, at) =>
    readSegment(executable.subarray(tableAt + at * SEGMENT_HEADER_BYTES).subarray(0, SEGMENT_HEADER_BYTES)),
  );
  const loaded = segments.filter(({ type }) => type === PT_LOAD);

  // The table of headers has no room to grow, so it moves to the start of the new segment. Linux before 5.18 takes its
  // address to be as far from the first segment as it is in the file, so the new segment must lie at that distance.
  const base = loaded[0].address - loaded[0].offset;
  const memoryEnd = Math.max(...loaded.map(({ address, memoryBytes }) => address + memoryBytes));
  const offset = roundUp(Math.max(executable.length, memoryEnd - base), PAGE_BYTES);
  const tableBytes = (segments.length + 2) * SEGMENT_HEADER_BYTES;
  const note = encodeNote(name, content);

  const table = segments.map(({ type, bytes }) =>
    type === PT_PHDR ? segmentHeader(PT_PHDR, offset, base + offset, tableBytes, 8) : bytes,
  );
  table.push(
    segmentHeader(PT_LOAD, offset, base + offset, tableBytes + note.length, PAGE_BYTES),
    segmentHeader(PT_NOTE, offset + tableBytes, base + offset + tableBytes, note.length, 4),
  );
  const result = Buffer.concat([executable, Buffer.alloc(offset - executable.length), ...table, note]);
  result.writeBigUInt64LE(BigInt(offset), TABLE_OFFSET_AT);
  result.writeUInt16LE(table.length, TABLE_LENGTH_AT);
  return result;
}
