import { mkdir, realpath, rename, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readEnding } from '../delivery/destinations/file/event-lines.js';
import type { Patience } from '../delivery/destinations/file/patience.js';
import { findToken, TOKEN_HINT, type Token } from '../events/token.js';
import { Failure } from '../failure.js';
import { readTextFile, TEXT_FILE_BYTES_MAX } from '../input/text-file.js';

const FORMAT_VERSION = 1;

/** Each save is an fsync, often on the disk that the node's journal is waiting for. */
const SAVE_GAP_MS_MIN = 50;

/** What a position is of. */
export interface Header {
  readonly namespace: string;
  /** A digest of the watch's filters. */
  readonly selection: string;
  /** How the watch was asked to start. */
  readonly began: string;
}

/** What a watch saves. A file that a person made may hold only the token. */
export interface SavedPosition extends Partial<Header> {
  readonly token: Token;
  /** Whether the file holds more than a position, such as events. */
  readonly holdsMore?: boolean;
  /** Beside a file of events: the last of them, after which there was none up to `token`. */
  readonly follows?: Token | undefined;
}

/** A file of events that a position is kept beside, under that file's lock. */
export interface Companion {
  readonly lastToken: Token | undefined;
  readonly patience: Patience;
  sync(): Promise<void>;
}

export class NewerFormat extends Failure {}

function headerOf(text: string): Partial<Header> & { teselaPosition?: number; follows?: Token } {
  try {
    return text.includes('"teselaPosition"') ? JSON.parse(text) : {};
  } catch {
    return {};
  }
}

/** What `--output` wrote may be too large to read whole. */
async function readEventsPosition(path: string): Promise<SavedPosition | undefined> {
  const { token } = await readEnding(path);
  return token === undefined ? undefined : { token, holdsMore: true };
}

/** Undefined if the file is missing or blank. */
export async function readPosition(path: string): Promise<SavedPosition | undefined> {
  if (((await stat(path).catch(() => undefined))?.size ?? 0) > TEXT_FILE_BYTES_MAX) return readEventsPosition(path);
  const text = await readTextFile(path);
  if (!text?.trim()) return undefined;
  const { teselaPosition: version, namespace, selection, began, follows } = headerOf(text);
  if (version !== undefined && !(Number(version) > 0)) {
    throw new Failure('usage', `${path} is damaged: its "teselaPosition" is not the number of a format.`);
  }
  if (Number(version) > FORMAT_VERSION) {
    throw new NewerFormat(
      'failed',
      `${path} was saved by a newer Tesela, in format ${version}.`,
      'Upgrade to read it.',
    );
  }
  const token = findToken(text);
  if (!token) throw new Failure('usage', `${path} holds no resume token.`, TOKEN_HINT);
  if (version !== undefined) return { token, namespace, selection, began, follows };
  return { token, holdsMore: !/^\W*(_data\W*)?\w+\W*$/.test(text) };
}

/** From what a user gave: a token, or the name of a file that holds one. */
export async function readToken(text: string): Promise<Token> {
  const token = findToken(text) ?? (await readPosition(text))?.token;
  if (token) return token;
  throw new Failure('usage', `"${text}" is neither a resume token nor a file that holds one.`, TOKEN_HINT);
}

/** As `readPosition`, for a file that will be overwritten, and so must hold nothing else. */
export async function readCheckpoint(path: string): Promise<SavedPosition | undefined> {
  const refusal = new Failure(
    'usage',
    `${path} is not a checkpoint, and saving one would replace it.`,
    'A checkpoint is plain JSON as a watch saved it, or a token alone. Mend the file, or name another.',
  );
  if ((await stat(path).catch(() => undefined))?.isFile() === false) throw refusal;
  const saved = await readPosition(path);
  if (saved?.holdsMore) throw refusal;
  return saved;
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
      await save().catch((error) => this.companion?.patience.retry(error, save) ?? Promise.reject(error));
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
