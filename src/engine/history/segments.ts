import assert from 'node:assert';
import {
  closeSync,
  fdatasyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import type { ClusterTime } from '../cluster-time.js';
import { syncDirectory } from '../files.js';
import { SEGMENT_BYTES_MAX } from '../limits.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

export const HISTORY_DIRECTORY = 'history';

/** Opens each file. The number is the format, which the store's own covers as well. */
const FILE_HEADER = Buffer.from('TESELA-HISTORY-1');

/** Images expire apart from their events, so each segment is two files. */
export type SegmentPart = 'events' | 'images';

export interface Segment {
  readonly id: number;
  /** The checkpoints that wrote its first and last blocks. */
  readonly firstThrough: ClusterTime;
  through: ClusterTime;
  /** The length of each file, 0 if there is none. */
  events: number;
  images: number;
  isSealed: boolean;
}

const fileName = (id: number, part: SegmentPart) => `${String(id).padStart(16, '0')}.${part}`;

/** History's files. Their lengths are saved with the applied position, and whatever lies beyond is not history. */
export class Segments {
  readonly #segments: SavedMap<number, Segment>;
  readonly #directory: string;
  #last: Segment | undefined;
  /** Files to delete once the store no longer names them. */
  #expired: string[] = [];

  constructor(stateDirectory: string, maps: SavedMaps) {
    this.#directory = join(stateDirectory, HISTORY_DIRECTORY);
    this.#segments = maps.open('segments');
    this.#last = [...this.#segments.values()].at(-1);
    mkdirSync(this.#directory, { recursive: true });

    const lengths = this.files();
    for (const [name, length] of lengths) checkWhole(join(this.#directory, name), length);
    for (const name of readdirSync(this.#directory)) if (!lengths.has(name)) rmSync(join(this.#directory, name));
    if (this.#last) for (const [name, length] of filesOf(this.#last)) truncateSync(join(this.#directory, name), length);
  }

  /** Name and length. */
  files(): Map<string, number> {
    return new Map([...this.#segments.values()].flatMap(filesOf));
  }

  bytes(part: SegmentPart): number {
    return [...this.#segments.values()].reduce((total, segment) => total + segment[part], 0);
  }

  /** The segment that takes the blocks of the checkpoint at `through`. */
  openFor(through: ClusterTime): Segment {
    const last = this.#last;
    const isFull = !last || last.isSealed || last.events + last.images >= SEGMENT_BYTES_MAX;
    const segment = isFull
      ? { id: through, firstThrough: through, through, events: 0, images: 0, isSealed: false }
      : last;
    segment.through = through;
    this.#segments.set(segment.id, segment);
    this.#last = segment;
    return segment;
  }

  /** Appends durably, and returns where the bytes begin. */
  append(segment: Segment, part: SegmentPart, bytes: Buffer): number {
    if (bytes.length === 0) return 0;
    const isNew = segment[part] === 0;
    const file = openSync(join(this.#directory, fileName(segment.id, part)), isNew ? 'w' : 'a');
    try {
      if (isNew) writeFileSync(file, FILE_HEADER);
      writeFileSync(file, bytes);
      fdatasyncSync(file);
    } finally {
      closeSync(file);
    }
    if (isNew) syncDirectory(this.#directory);
    const start = isNew ? FILE_HEADER.length : segment[part];
    segment[part] = start + bytes.length;
    return start;
  }

  /** Undefined for images that have expired. */
  read(id: number, part: SegmentPart, start: number, length: number): Buffer | undefined {
    if (length === 0 || !this.#segments.get(id)?.[part]) return undefined;
    const file = openSync(join(this.#directory, fileName(id, part)), 'r');
    try {
      const bytes = Buffer.allocUnsafe(length);
      assert.equal(readSync(file, bytes, 0, length, start), length, `${fileName(id, part)} is shorter than was saved`);
      return bytes;
    } finally {
      closeSync(file);
    }
  }

  /** Forgets the files that lie wholly at or below the floors, and seals one that has begun to, so that it can. */
  expire(historyFloor: ClusterTime, imageFloor: ClusterTime): void {
    for (const segment of this.#segments.values()) {
      if (segment.firstThrough > imageFloor) break;
      if (segment.images === 0 && segment.firstThrough > historyFloor) continue;
      if (!segment.isSealed) this.#segments.set(segment.id, Object.assign(segment, { isSealed: true }));
      if (segment.through <= historyFloor) {
        this.#expired.push(...filesOf(segment).map(([name]) => name));
        this.#segments.delete(segment.id);
        if (segment === this.#last) this.#last = undefined;
      } else if (segment.through <= imageFloor && segment.images > 0) {
        this.#expired.push(fileName(segment.id, 'images'));
        this.#segments.set(segment.id, Object.assign(segment, { images: 0 }));
      }
    }
  }

  get hasExpiredFiles(): boolean {
    return this.#expired.length > 0;
  }

  deleteExpiredFiles(): void {
    for (const name of this.#expired.splice(0)) rmSync(join(this.#directory, name), { force: true });
  }
}

/** Cutting a short file back to its saved length would pad it, and streams would skip its events in silence. */
function checkWhole(path: string, savedBytes: number): void {
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) >= savedBytes) return;
  throw new Error(`${path} is missing or cut short. Nothing was changed. Restore the directory from a copy.`);
}

const filesOf = (segment: Segment): [string, number][] =>
  (['events', 'images'] as const)
    .filter((part) => segment[part] > 0)
    .map((part) => [fileName(segment.id, part), segment[part]]);
