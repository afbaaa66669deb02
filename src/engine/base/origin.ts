import { Doc } from './bson/document.js';
import { formatValue } from './bson/format.js';
import type { Value } from './bson/value.js';
import { BsonWriter } from './bson/writer.js';
import { ORIGIN_COMMENT_BYTES_MAX } from './limits.js';
import type { NodeId } from './peers.js';
import { type ClusterTime, startOfSecond, toTimestamp } from './time/cluster-time.js';

/**
 * Who made a commit, and with what: `{operation, command, user, userDb, appName, comment}`. It stays BSON from the
 * gateway to the client that asks for it, so a write pays for encoding it once.
 */
export type Origin = Doc;

/**
 * Names all the commits of one command or transaction, as sixteen hex digits:
 *
 *     seconds:4 | node:1 | count:3
 *
 * The seconds are those of the cluster's time when the operation began, so none of its commits is earlier.
 */
export type OperationId = string;

export interface Author {
  readonly user?: string | undefined;
  /** The database that the user is defined in, unless that is `admin`. */
  readonly userDb?: string | undefined;
  readonly appName?: string | undefined;
  readonly comment?: Value | undefined;
}

export const isOperationId = (text: unknown): text is OperationId =>
  typeof text === 'string' && /^[0-9a-f]{16}$/.test(text);

export const operationOf = (origin: Origin): OperationId => origin.get('operation') as OperationId;

/** No commit of the operation is earlier. */
export const earliestTimeOf = (id: OperationId): ClusterTime => startOfSecond(Number.parseInt(id.slice(0, 8), 16));

/** Holds the usual origin, and leaves the rest of Node's shared buffer to the next. */
const ORIGIN_BYTES = 112;
const COUNTS = 2 ** 24;
/** Drivers keep an application's name to this. */
const APP_NAME_LENGTH_MAX = 128;

const hex = (number: number, digits: number) => number.toString(16).padStart(digits, '0');

/** Gives the operations that begin on one node their origins. */
export class Origins {
  readonly #node: string;
  #count: number;
  #prefix = { seconds: -1, text: '' };

  /** @param seed Differs between the node's lives, so that one does not repeat the ids of another. */
  constructor(
    node: NodeId,
    seed: number,
    private readonly now: () => ClusterTime,
  ) {
    this.#node = hex(Number(node.replace(/\D/g, '')) % 256, 2);
    this.#count = seed % COUNTS;
  }

  next(command: string, { user, userDb, appName, comment }: Author = {}): Origin {
    const { seconds } = toTimestamp(this.now());
    if (seconds !== this.#prefix.seconds) this.#prefix = { seconds, text: hex(seconds, 8) + this.#node };
    this.#count = (this.#count + 1) % COUNTS;
    const writer = new BsonWriter(ORIGIN_BYTES);
    const start = writer.begin();
    writer.element('operation', this.#prefix.text + hex(this.#count, 6));
    writer.element('command', command);
    if (user !== undefined) writer.element('user', user);
    if (userDb !== undefined) writer.element('userDb', userDb);
    if (appName !== undefined) writer.element('appName', appName.slice(0, APP_NAME_LENGTH_MAX));
    if (comment !== undefined) writer.element('comment', shortened(comment));
    writer.end(start);
    return Doc.read(writer.finish());
  }
}

/** A comment may be any value, of any size. One that is too large is kept as the beginning of its text. */
function shortened(comment: Value): Value {
  if (Doc.from({ comment }).byteLength <= ORIGIN_COMMENT_BYTES_MAX) return comment;
  const text = typeof comment === 'string' ? comment : formatValue(comment);
  return `${Buffer.from(text.slice(0, ORIGIN_COMMENT_BYTES_MAX)).toString('utf8', 0, ORIGIN_COMMENT_BYTES_MAX)}…`;
}
