import { mkdir, realpath, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DiskRetry } from '../../delivery/destinations/file/disk-retry.js';
import type { Token } from '../../events/token.js';
import { Failure } from '../../failure.js';
import { FORMAT_VERSION, type Header } from './file.js';

/** Each save is an fsync, often on the disk that the node's journal is waiting for. */
const SAVE_GAP_MS_MIN = 50;

/** A file of events that a position is kept beside, under that file's lock. */
export interface Companion {
  readonly lastToken: Token | undefined;
  readonly diskRetry: DiskRetry;
  sync(): Promise<void>;
}

/** Keeps a file at the newest position that it is given. The disk is written behind the stream, never in its way. */
export class PositionWriter {
  #wanted: Token | undefined;
  #follows: Token | undefined;
  #saved: Token | undefined;
  #saving: Promise<void> | undefined;
  #failure: Failure | undefined;
  readonly #closing = new AbortController();

  constructor(
    readonly path: string,
    private readonly header: Header,
    private readonly companion: Companion | undefined,
    private readonly onSaved: (token: Token) => void,
  ) {}

  /** Saves a first position, which proves that the file can be written. */
  async open(token: Token): Promise<void> {
    this.#want(token);
    await this.#write(token);
    if (this.#failure) throw this.#failure;
  }

  /** Call it only once everything before the token has been written out. Throws if an earlier save failed. */
  advance(token: Token): void {
    if (this.#failure) throw this.#failure;
    this.#want(token);
    if (token !== this.#saved) this.#saving ??= this.#catchUp();
  }

  /** Resolves when the last position is on disk. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#saving;
    if (this.#failure) throw this.#failure;
  }

  #want(token: Token): void {
    this.#wanted = token;
    this.#follows = this.companion?.lastToken;
  }

  async #catchUp(): Promise<void> {
    do {
      await this.#write(this.#wanted as Token);
      await sleep(SAVE_GAP_MS_MIN, undefined, { signal: this.#closing.signal }).catch(() => {});
    } while (this.#wanted !== this.#saved && !this.#failure);
    this.#saving = undefined;
  }

  async #write(token: Token): Promise<void> {
    const position = {
      teselaPosition: FORMAT_VERSION,
      _data: token,
      ...this.header,
      follows: this.#follows,
    };
    try {
      await this.companion?.sync();
      const save = () => this.#replace(`${JSON.stringify(position)}\n`);
      await save().catch((error) => this.companion?.diskRetry.run(error, save) ?? Promise.reject(error));
      this.#saved = token;
      this.onSaved(token);
    } catch (error) {
      const problem = `Cannot save the position in ${this.path}: ${(error as Error).message}`;
      const flag = this.companion ? '--output' : '--checkpoint';
      this.#failure = new Failure('failed', problem, `Name a file that can be written with ${flag}.`);
    }
  }

  async #replace(content: string): Promise<void> {
    await mkdir(dirname(this.path), { recursive: true });
    // Renaming onto a link would replace it, and leave the file behind it stale.
    const target = await realpath(this.path).catch(() => this.path);
    const draft = `${target}.${this.companion ? 'next' : process.pid}.tmp`;
    await writeFile(draft, content, { flush: true });
    await rename(draft, target);
  }
}
