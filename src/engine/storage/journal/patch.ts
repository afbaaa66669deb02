import assert from 'node:assert';
import { crc32 } from 'node:zlib';
import { Doc } from '../../base/bson/document.js';
import { int32At, terminatorAt, valueLength } from '../../base/bson/layout.js';
import { Type } from '../../base/bson/value.js';

/** Bytes to take from the old document, or new ones. */
type Piece = [start: number, end: number] | Buffer;

/** How a replica makes a document from its last version, so that a small update of a large one is a small record. */
export interface Patch {
  readonly pieces: readonly Piece[];
  readonly checksum: number;
}

/** A smaller document costs less to send whole than to compare and to read back. */
const DOCUMENT_BYTES_MIN = 4096;
const PATCH_SHARE_MAX = 0.5;
const PIECE_OVERHEAD_BYTES = 12;
/** More would take longer to make, to send and to join than the whole document does. */
const PIECES_MAX = 20_000;
/** Up to this length a loop beats a call into the runtime, and an array may have a million such elements. */
const SHORT_BYTES_MAX = 48;

interface Element {
  readonly start: number;
  readonly valueAt: number;
  readonly end: number;
}

function elementAt(bytes: Buffer, start: number): Element | undefined {
  if (bytes[start] === 0) return undefined;
  const valueAt = terminatorAt(bytes, start + 1) + 1;
  return { start, valueAt, end: valueAt + valueLength(bytes, bytes[start] as number, valueAt) };
}

/** Undefined if it would save too little. */
export function makePatch(before: Doc, after: Doc): Patch | undefined {
  if (after.byteLength < DOCUMENT_BYTES_MIN) return undefined;
  const bytes = after.toBytes();
  const differ = new Differ(before.toBytes(), bytes);
  differ.compare(0, 0);
  const { pieces } = differ;
  if (pieces.length > PIECES_MAX) return undefined;
  const cost = pieces.reduce(
    (sum, piece) => sum + PIECE_OVERHEAD_BYTES + (Buffer.isBuffer(piece) ? piece.length : 0),
    0,
  );
  return cost <= PATCH_SHARE_MAX * bytes.length ? { pieces, checksum: crc32(bytes) } : undefined;
}

export function applyPatch(before: Doc, { pieces, checksum }: Patch): Doc {
  const old = before.toBytes();
  const bytes = Buffer.concat(pieces.map((piece) => (Buffer.isBuffer(piece) ? piece : old.subarray(...piece))));
  assert.equal(crc32(bytes), checksum, 'a stored document is not the one that its update was made from');
  return Doc.read(bytes);
}

class Differ {
  readonly pieces: Piece[] = [];

  constructor(
    private readonly old: Buffer,
    private readonly fresh: Buffer,
  ) {}

  /** Two documents or arrays. Updates keep the order of fields, so the old ones are walked once. */
  compare(oldStart: number, start: number): void {
    const { old, fresh } = this;
    this.pieces.push(fresh.subarray(start, start + 4));
    let oldAt = oldStart + 4;
    for (let element = elementAt(fresh, start + 4); element; element = elementAt(fresh, element.end)) {
      if (this.pieces.length > PIECES_MAX) return;
      const former = this.#findFrom(oldAt, element);
      // Whatever follows an added field is new too.
      if (!former) {
        this.pieces.push(fresh.subarray(element.start, start + int32At(fresh, start)));
        return;
      }
      oldAt = former.end;
      const type = fresh[element.start];
      if (this.#isSame(former.start, former.end, element.start, element.end)) this.#keep(former);
      else if (type === old[former.start] && (type === Type.object || type === Type.array)) {
        this.pieces.push(fresh.subarray(element.start, element.valueAt));
        this.compare(former.valueAt, element.valueAt);
      } else this.pieces.push(fresh.subarray(element.start, element.end));
    }
    this.pieces.push(Buffer.of(0));
  }

  #findFrom(oldAt: number, { start, valueAt }: Element): Element | undefined {
    const { old } = this;
    let former = elementAt(old, oldAt);
    while (former && !this.#isSame(former.start + 1, former.valueAt, start + 1, valueAt)) {
      former = elementAt(old, former.end);
    }
    return former;
  }

  #isSame(oldStart: number, oldEnd: number, start: number, end: number): boolean {
    const { old, fresh } = this;
    if (oldEnd - oldStart !== end - start) return false;
    if (end - start > SHORT_BYTES_MAX) return fresh.compare(old, oldStart, oldEnd, start, end) === 0;
    for (let at = start; at < end; at++) if (fresh[at] !== old[oldStart + at - start]) return false;
    return true;
  }

  #keep({ start, end }: Element): void {
    const last = this.pieces.at(-1);
    if (last && !Buffer.isBuffer(last) && last[1] === start) last[1] = end;
    else this.pieces.push([start, end]);
  }
}
