import { type FileHandle, mkdir, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { syncDirectory } from '../../engine/base/files.js';
import { toJsonLines } from '../ejson/write.js';
import { Failure } from '../failure.js';
import { printable } from '../output/terminal.js';
import type { DeadLetters } from './sender.js';

const NEWLINE = '\n'.charCodeAt(0);

const cannotWrite = (path: string, error: unknown): Failure =>
  new Failure('failed', `Cannot write dead letters to ${path}: ${(error as Error).message}`);

/** Each line is an event as its destination was offered it, with the field `deadLetter` added to say why it is here. */
export class DeadLetterFile implements DeadLetters {
  private constructor(readonly path: string) {}

  /** Makes the file, so that one which cannot be written is found out before it is needed. */
  static async open(path: string): Promise<DeadLetterFile> {
    const letters = new DeadLetterFile(path);
    await letters.#append('');
    return letters;
  }

  add(event: Buffer, reason: string): Promise<void> {
    const fields = toJsonLines([event]).toString().slice(0, -'}\n'.length);
    const deadLetter = printable(JSON.stringify({ reason, at: { $date: new Date().toISOString() } }));
    return this.#append(`${fields},"deadLetter":${deadLetter}}\n`);
  }

  /** The file is opened for each letter, so it may be moved away at any time. */
  async #append(line: string): Promise<void> {
    let file: FileHandle | undefined;
    try {
      await mkdir(dirname(this.path), { recursive: true });
      file = await open(this.path, 'a+');
      await file.appendFile((await endsInLineBreak(file)) ? line : `\n${line}`);
      await file.datasync();
      syncDirectory(dirname(this.path));
    } catch (error) {
      throw cannotWrite(this.path, error);
    } finally {
      await file?.close();
    }
  }
}

/** A line that a kill has torn must not swallow the next. Its event comes again, since the position had not passed it. */
async function endsInLineBreak(file: FileHandle): Promise<boolean> {
  const { size } = await file.stat();
  return size === 0 || (await file.read(Buffer.alloc(1), 0, 1, size - 1)).buffer[0] === NEWLINE;
}
