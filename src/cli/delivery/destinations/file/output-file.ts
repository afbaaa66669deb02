import { type FileHandle, mkdir, open, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { type Lock, lockFile } from '../../../../daemon/system/lock-file.js';
import { toJsonLines } from '../../../ejson/write.js';
import { tokenOf } from '../../../events/event.js';
import type { Token } from '../../../events/token.js';
import { Failure } from '../../../failure.js';
import type { Batch, Destination, Send } from '../../destination.js';
import type { DiskRetry } from './disk-retry.js';
import { type Ending, readEnding } from './event-lines.js';

const besideOf = (path: string, extension: string): string => join(dirname(path), `.${basename(path)}.${extension}`);

const cannotWrite = (path: string, error: unknown): Failure =>
  error instanceof Failure ? error : new Failure('failed', `Cannot write to ${path}: ${(error as Error).message}`);

/**
 * The file of `--output`. A watch continues after its last whole line, so no crash can part the events from the
 * position.
 *
 * That line cannot say where a watch began that has had no event yet, nor how far one got through a quiet time that
 * outlasts history. A position file beside it does, and counts only while the event that it follows is still the last.
 */
export class OutputFile implements Destination {
  readonly name: string;
  readonly batchEventsMax = 4096;
  readonly isTransactional = false;
  readonly positionPath: string;
  /** Of the last event in the file. */
  lastToken: Token | undefined;
  #file: FileHandle | undefined;
  #syncedBytes = 0;
  /** What has been written since the last fsync. If one fails, the kernel may have dropped it, so it is written again. */
  readonly #unsynced: Buffer[] = [];
  /** The last write or sync. They take turns, so that neither runs while the other mends the file. */
  #last: Promise<void> = Promise.resolve();

  private constructor(
    readonly path: string,
    realPath: string,
    private readonly lock: Lock,
    private readonly ending: Ending | undefined,
    readonly diskRetry: DiskRetry,
  ) {
    this.name = path;
    this.positionPath = besideOf(realPath, 'position');
    this.lastToken = ending?.token;
  }

  /** Keeps other watches out, and changes nothing in the file yet. */
  static async claim(path: string, diskRetry: DiskRetry): Promise<OutputFile> {
    try {
      if ((await stat(path).catch(() => undefined))?.isFile() === false) {
        throw new Failure('usage', `${path} is not a regular file.`, 'Without --output, the events go to stdout.');
      }
      await mkdir(dirname(path), { recursive: true });
      const realPath = await realpath(path).catch(() => path);
      const lock = lockFile(besideOf(realPath, 'lock'));
      if (!lock) throw new Failure('failed', `Another watch is writing to ${path}.`, 'Stop it, or name another file.');
      const ending = await readEnding(path).catch((error) =>
        error.code === 'ENOENT' ? undefined : Promise.reject(error),
      );
      return new OutputFile(path, realPath, lock, ending, diskRetry);
    } catch (error) {
      throw cannotWrite(path, error);
    }
  }

  get isTorn(): boolean {
    return this.ending?.isTorn ?? false;
  }

  /** Leaves the file ending in a whole line, ready for more. */
  async trim(): Promise<void> {
    const bytes = this.ending?.bytes ?? 0;
    try {
      const file = await open(this.path, 'a+');
      this.#file = file;
      const { buffer } = await file.read(Buffer.alloc(2), 0, 2, bytes);
      const lineBreak = /^\r?\n/.exec(buffer.toString())?.[0] ?? '';
      this.#syncedBytes = bytes && bytes + lineBreak.length;
      await file.truncate(this.#syncedBytes);
      if (bytes > 0 && !lineBreak) await this.#add(Buffer.from('\n'));
    } catch (error) {
      throw cannotWrite(this.path, error);
    }
  }

  prepare({ events }: Batch): Send {
    const lines = toJsonLines(events);
    return async () => {
      await this.#add(lines);
      this.lastToken = tokenOf(events.at(-1) as Buffer);
    };
  }

  sync(): Promise<void> {
    return this.#inTurn((file) => this.#sync(file));
  }

  async close(): Promise<void> {
    await this.#file?.close();
    this.lock.close();
  }

  #add(lines: Buffer): Promise<void> {
    return this.#inTurn((file) => {
      this.#unsynced.push(lines);
      return file.appendFile(lines);
    });
  }

  async #sync(file: FileHandle): Promise<void> {
    await file.datasync();
    for (const { length } of this.#unsynced.splice(0)) this.#syncedBytes += length;
  }

  #inTurn(work: (file: FileHandle) => Promise<void>): Promise<void> {
    const file = this.#file as FileHandle;
    this.#last = this.#last.then(() => work(file).catch((error) => this.#mend(file, error)));
    return this.#last;
  }

  /** However it ends, the file is left with nothing that the disk may lack. */
  async #mend(file: FileHandle, failure: unknown): Promise<void> {
    try {
      await this.diskRetry.run(failure, async () => {
        await file.truncate(this.#syncedBytes);
        await file.appendFile(Buffer.concat(this.#unsynced));
        await this.#sync(file);
      });
    } catch (error) {
      await file.truncate(this.#syncedBytes).catch(() => {});
      throw cannotWrite(this.path, error);
    }
  }
}
