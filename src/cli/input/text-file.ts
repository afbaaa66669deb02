import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { Failure } from '../failure.js';
import { formatSize } from '../units.js';

/** Holds the largest event, with both its images, written as JSON. */
export const TEXT_FILE_BYTES_MAX = 128 * 1024 * 1024;

/** The text of a file that a user named, or of an open descriptor. Undefined if there is no such file. */
export async function readTextFile(path: string, fd?: number): Promise<string | undefined> {
  let bytes: Buffer;
  try {
    bytes = await buffer(createReadStream(path, { fd, end: TEXT_FILE_BYTES_MAX }));
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENAMETOOLONG') return undefined;
    throw new Failure('failed', `Cannot read ${path}: ${message}`);
  }
  if (bytes.length > TEXT_FILE_BYTES_MAX) {
    throw new Failure('usage', `${path} is larger than ${formatSize(TEXT_FILE_BYTES_MAX)}.`);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Failure('usage', `${path} is not UTF-8 text.`, 'Save it again with the UTF-8 encoding.');
  }
}
