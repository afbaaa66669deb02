import { stat } from 'node:fs/promises';
import { readEnding } from '../../delivery/destinations/file/event-lines.js';
import { findToken, TOKEN_HINT, type Token } from '../../events/token.js';
import { Failure } from '../../failure.js';
import { readTextFile, TEXT_FILE_BYTES_MAX } from '../../input/text-file.js';

export const FORMAT_VERSION = 1;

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
    'A checkpoint is plain JSON as a watch saved it, or a token alone. Correct the file, or name another.',
  );
  if ((await stat(path).catch(() => undefined))?.isFile() === false) throw refusal;
  const saved = await readPosition(path);
  if (saved?.holdsMore) throw refusal;
  return saved;
}
