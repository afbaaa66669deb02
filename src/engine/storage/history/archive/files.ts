import {
  closeSync,
  constants,
  fdatasyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  truncateSync,
} from 'node:fs';
import { join } from 'node:path';
import { encode } from '../../../base/codec.js';
import { CommandError } from '../../../base/errors.js';
import { sizeOf, syncDirectory, writeAt } from '../../../base/files.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { entrySql, LOCAL_PREFIX, type SavedMap, type SavedMaps } from '../../store/saved-map.js';
import type { Sql } from '../../store/sqlite/deferred-sql.js';

export const HISTORY_DIRECTORY = 'history';

/** Opens each file. The number is the format, which the store's own covers as well. */
export const FILE_HEADER = Buffer.from('TESELA-HISTORY-2');

/** Images expire apart from their events, so each segment is two files. */
export type SegmentPart = 'events' | 'images';
const SEGMENT_PARTS: readonly SegmentPart[] = ['events', 'images'];

/** This node's copy of a segment. Each replica lays its own out by its own checkpoints. */
export interface Copy {
  readonly segment: ClusterTime;
  /** Names its files. A segment that leaves and returns gets a new one, so no file is ever written over. */
  readonly number: number;
  /** The time of its last event. */
  through: ClusterTime;
  /** The length of each file, 0 if there is none. */
  events: number;
  images: number;
}

/** A file of one copy is missing, or is not what was written. The rest of the node is as good as ever. */
export class SegmentDamage extends CommandError {
  constructor(
    readonly copy: Copy,
    path: string,
    problem: string,
  ) {
    super('ChecksumMismatch', `${path} ${problem}`);
  }
}

const COPIES = 'copies';
const CUT_SHORT = 'is missing or cut short';

const fileName = ({ number }: Copy, part: SegmentPart) => `${String(number).padStart(16, '0')}.${part}`;

/** Within the state directory. */
export const pathOf = (copy: Copy, part: SegmentPart): string => `${HISTORY_DIRECTORY}/${fileName(copy, part)}`;

/** Appends durably, and returns where the bytes begin. */
export function appendToCopy(stateDirectory: string, copy: Copy, part: SegmentPart, bytes: Buffer): number {
  if (bytes.length === 0) return 0;
  const isNew = copy[part] === 0;
  const start = isNew ? FILE_HEADER.length : copy[part];
  // By position, so that these bytes are where the index will say even if the file has lost earlier ones.
  const file = openSync(join(stateDirectory, pathOf(copy, part)), isNew ? 'w' : constants.O_WRONLY | constants.O_CREAT);
  try {
    if (isNew) writeAt(file, FILE_HEADER, 0);
    writeAt(file, bytes, start);
    fdatasyncSync(file);
  } finally {
    closeSync(file);
  }
  if (isNew) syncDirectory(join(stateDirectory, HISTORY_DIRECTORY));
  copy[part] = start + bytes.length;
  return start;
}

/** The statement that saves a copy's lengths, for a writer that has no `SegmentFiles`. */
export const copySql = (copy: Copy): Sql => entrySql(LOCAL_PREFIX + COPIES, copy.segment, encode(copy));

/** History's files. Their lengths are saved with the applied position, and whatever lies beyond is not history. */
export class SegmentFiles {
  readonly #copies: SavedMap<ClusterTime, Copy>;
  readonly #directory: string;
  #lastNumber: number;
  /** Files to delete once the store no longer names them. */
  #discarded: string[] = [];

  constructor(
    private readonly stateDirectory: string,
    maps: SavedMaps,
  ) {
    this.#directory = join(stateDirectory, HISTORY_DIRECTORY);
    this.#copies = maps.openLocal(COPIES);
    this.#lastNumber = this.all().reduce((last, { number }) => Math.max(last, number), 0);
    mkdirSync(this.#directory, { recursive: true });
    syncDirectory(stateDirectory);
  }

  /** The files that lack some of what was saved. */
  findShort(): SegmentDamage[] {
    return this.all().flatMap((copy) =>
      partsOf(copy)
        .filter((part) => sizeOf(this.locate(copy, part)) < copy[part])
        .map((part) => new SegmentDamage(copy, this.locate(copy, part), CUT_SHORT)),
    );
  }

  /** Removes what was written after the last checkpoint. */
  cutBack(): void {
    const lengths = this.files();
    const overlong = [...lengths].filter(([name, length]) => sizeOf(join(this.#directory, name)) > length);
    for (const name of readdirSync(this.#directory)) if (!lengths.has(name)) rmSync(join(this.#directory, name));
    for (const [name, length] of overlong) truncateSync(join(this.#directory, name), length);
  }

  get(segment: ClusterTime): Copy | undefined {
    return this.#copies.get(segment);
  }

  all(): Copy[] {
    return [...this.#copies.values()];
  }

  locate(copy: Copy, part: SegmentPart): string {
    return join(this.#directory, fileName(copy, part));
  }

  /** Name and length. */
  files(copies = this.all()): Map<string, number> {
    return new Map(copies.flatMap((copy) => partsOf(copy).map((part) => [fileName(copy, part), copy[part]])));
  }

  bytes(part: SegmentPart): number {
    return this.all().reduce((total, copy) => total + copy[part], 0);
  }

  /** An empty copy, which counts for nothing until it is kept. */
  begin(segment: ClusterTime): Copy {
    return { segment, number: ++this.#lastNumber, through: 0, events: 0, images: 0 };
  }

  keep(copy: Copy): void {
    this.#copies.set(copy.segment, copy);
  }

  append(copy: Copy, part: SegmentPart, bytes: Buffer): void {
    appendToCopy(this.stateDirectory, copy, part, bytes);
  }

  /** Undefined for images that have expired. */
  read(copy: Copy, part: SegmentPart, start: number, length: number): Buffer | undefined {
    if (length === 0 || copy[part] === 0) return undefined;
    const path = this.locate(copy, part);
    const bytes = Buffer.allocUnsafe(length);
    if (readAt(path, bytes, start) < length) throw new SegmentDamage(copy, path, CUT_SHORT);
    return bytes;
  }

  discard(copy: Copy): void {
    this.#discarded.push(...this.files([copy]).keys());
    if (this.get(copy.segment) === copy) this.#copies.delete(copy.segment);
  }

  discardImages(copy: Copy): void {
    this.#discarded.push(fileName(copy, 'images'));
    this.keep(Object.assign(copy, { images: 0 }));
  }

  get hasDiscarded(): boolean {
    return this.#discarded.length > 0;
  }

  deleteDiscarded(): void {
    for (const name of this.#discarded.splice(0)) rmSync(join(this.#directory, name), { force: true });
  }
}

/** Returns how many bytes it read, which is none if the file is missing. */
function readAt(path: string, bytes: Buffer, start: number): number {
  let file: number;
  try {
    file = openSync(path, 'r');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return 0;
    throw error;
  }
  try {
    return readSync(file, bytes, 0, bytes.length, start);
  } finally {
    closeSync(file);
  }
}

export const partsOf = (copy: Copy): SegmentPart[] => SEGMENT_PARTS.filter((part) => copy[part] > 0);
