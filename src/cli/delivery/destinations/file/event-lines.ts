import { type FileHandle, open } from 'node:fs/promises';
import { isCutOff, isToken, type Token } from '../../../events/token.js';
import { Failure } from '../../../failure.js';
import { TEXT_FILE_BYTES_MAX } from '../../../input/text-file.js';

const SEARCH_BYTES = 64 * 1024;
const LINE_ENDS = new Set(Buffer.from('\n\r'));
/** Blank lines, and the zeros that a power cut can leave where a file had grown. */
const FILLER = new Set(Buffer.from('\n\r\t \0'));
/** How an event begins, unless a pipeline has moved its `_id`. */
const EVENT_OPENING = '{"_id":{"_data":"';

/** How a file of one event a line ends. */
export interface Ending {
  /** Of the last whole event. */
  readonly token: Token | undefined;
  /** Where that event ends, before its line break. */
  readonly bytes: number;
  /** Whether a part of a later event follows. */
  readonly isTorn: boolean;
}

interface Line {
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

/** The offset just past the last byte before `end` that passes the test, or 0. */
async function pastLast(file: FileHandle, end: number, test: (byte: number) => boolean): Promise<number> {
  const chunk = Buffer.alloc(SEARCH_BYTES);
  for (let to = end; to > 0 && end - to <= TEXT_FILE_BYTES_MAX; to -= SEARCH_BYTES) {
    const from = Math.max(0, to - SEARCH_BYTES);
    await file.read(chunk, 0, to - from, from);
    const found = chunk.subarray(0, to - from).findLastIndex(test);
    if (found >= 0) return from + found + 1;
  }
  return 0;
}

/** The last line before an offset that is not blank. Undefined if it is longer than any event. */
async function lineBefore(file: FileHandle, offset: number): Promise<Line | undefined> {
  const end = await pastLast(file, offset, (byte) => !FILLER.has(byte));
  const start = await pastLast(file, end, (byte) => LINE_ENDS.has(byte));
  if (offset - start > TEXT_FILE_BYTES_MAX) return undefined;
  const { buffer } = await file.read(Buffer.alloc(end - start), 0, end - start, start);
  return { text: buffer.toString().trim(), start, end };
}

function tokenOfLine({ text }: Line): Token | undefined {
  try {
    const data = JSON.parse(text)?._id?._data;
    return isToken(data) ? data.toUpperCase() : undefined;
  } catch {
    return undefined;
  }
}

async function findEnding(file: FileHandle): Promise<Ending | undefined> {
  const last = await lineBefore(file, (await file.stat()).size);
  if (!last) return undefined;
  if (last.text === '') return { token: undefined, bytes: 0, isTorn: false };
  const lastToken = tokenOfLine(last);
  if (lastToken) return { token: lastToken, bytes: last.end, isTorn: false };
  if (!isCutOff(last.text)) return undefined;

  const previous = await lineBefore(file, last.start);
  const token = previous && tokenOfLine(previous);
  if (token) return { token, bytes: previous.end, isTorn: true };
  const isFirstEvent = previous?.text === '' && EVENT_OPENING.startsWith(last.text.slice(0, EVENT_OPENING.length));
  return isFirstEvent ? { token: undefined, bytes: 0, isTorn: true } : undefined;
}

/** Reads only the last lines, however large the file is. */
export async function readEnding(path: string): Promise<Ending> {
  const file = await open(path);
  const ending = await findEnding(file).finally(() => file.close());
  if (ending) return ending;
  throw new Failure('usage', `${path} does not end with an event: one line of JSON, in UTF-8.`, 'Name another file.');
}
