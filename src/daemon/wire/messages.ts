import { Doc, type Field } from '../../engine/base/bson/document.js';
import { int32At, terminatorAt } from '../../engine/base/bson/layout.js';
import { validateDocument } from '../../engine/base/bson/validate.js';
import { BsonWriter } from '../../engine/base/bson/writer.js';
import { CommandError } from '../../engine/base/errors.js';
import {
  COMMAND_DEPTH_MAX,
  COMMAND_ITEMS_MAX,
  REPLY_BYTES_MAX,
  WRITE_BATCH_STATEMENTS_MAX,
} from '../../engine/base/limits.js';
import { checkOutline } from './outline.js';

export const HEADER_BYTES = 16;

const OP_REPLY = 1;
const OP_QUERY = 2004;
const OP_MSG = 2013;

const CHECKSUM_PRESENT = 1;
const MORE_TO_COME = 2;
const EXHAUST_ALLOWED = 1 << 16;
/** A receiver must understand every one of the low sixteen flags. */
const UNKNOWN_REQUIRED_FLAGS = 0xfffc;

export interface Header {
  readonly requestId: number;
  /** OP_QUERY, with which every driver opens a connection. */
  readonly isLegacy: boolean;
  readonly wantsReply: boolean;
  readonly allowsExhaust: boolean;
}

/** Undefined if it is no message that could be answered. */
export function readHeader(message: Buffer): Header | undefined {
  const opCode = int32At(message, 12);
  const flags = opCode === OP_MSG ? int32At(message, HEADER_BYTES) : 0;
  if ((opCode !== OP_MSG && opCode !== OP_QUERY) || flags & UNKNOWN_REQUIRED_FLAGS) return undefined;
  return {
    requestId: int32At(message, 4),
    isLegacy: opCode === OP_QUERY,
    wantsReply: !(flags & MORE_TO_COME),
    allowsExhaust: (flags & EXHAUST_ALLOWED) !== 0,
  };
}

const malformed = (problem: string) => new CommandError('ProtocolError', `malformed message: ${problem}`);

const tooManyItems = () =>
  new CommandError('InvalidLength', `Write batch sizes must be between 1 and ${WRITE_BATCH_STATEMENTS_MAX}`);

/** The validated command, with its document sequences as array fields. */
export function readCommand(message: Buffer, { isLegacy }: Header): Doc {
  if (isLegacy) return readLegacyCommand(message);
  const end = message.length - (int32At(message, HEADER_BYTES) & CHECKSUM_PRESENT ? 4 : 0);
  let body: Doc | undefined;
  const sequences: Field[] = [];
  let itemCount = 0;
  for (let at = HEADER_BYTES + 4; at < end; ) {
    const kind = message[at++];
    if (kind === 0 && !body) {
      body = Doc.read(message, at);
      at = validateDocument(message, at, end, COMMAND_DEPTH_MAX);
      checkOutline(message, body.start);
    } else if (kind === 1) {
      const sequenceEnd = at + int32At(message, at);
      const nameEnd = terminatorAt(message, at + 4);
      if (sequenceEnd > end || nameEnd >= sequenceEnd) throw malformed('a document sequence has the wrong length');
      if (++itemCount > COMMAND_ITEMS_MAX) throw tooManyItems();
      const documents: Doc[] = [];
      sequences.push([message.toString('utf8', at + 4, nameEnd), documents]);
      for (at = nameEnd + 1; at < sequenceEnd; at = validateDocument(message, at, sequenceEnd, COMMAND_DEPTH_MAX)) {
        if (++itemCount > COMMAND_ITEMS_MAX) throw tooManyItems();
        documents.push(Doc.read(message, at));
      }
    } else throw malformed('it has a second body, or a section of an unknown kind');
  }
  if (!body) throw malformed('it has no body');
  return sequences.length > 0 ? Doc.of([...body.fields, ...sequences]) : body;
}

/** Older drivers send the whole handshake as OP_QUERY, with the login. */
const LEGACY_COMMAND = /^(hello|isMaster|buildInfo|saslStart|saslContinue|authenticate)$/i;

function readLegacyCommand(message: Buffer): Doc {
  const nameEnd = terminatorAt(message, HEADER_BYTES + 4);
  const [database, collection] = message.toString('utf8', HEADER_BYTES + 4, nameEnd).split('.');
  const queryAt = nameEnd + 9;
  validateDocument(message, queryAt, message.length, COMMAND_DEPTH_MAX);
  checkOutline(message, queryAt);
  const query = Doc.read(message, queryAt);
  const wrapped = query.get('$query');
  const command = wrapped instanceof Doc ? wrapped : query;
  if (collection !== '$cmd' || !LEGACY_COMMAND.test(command.fields[0]?.[0] ?? '')) {
    throw new CommandError(
      'UnsupportedOpQueryCommand',
      'OP_QUERY is only for the handshake. The driver may need an upgrade.',
    );
  }
  return command.with('$db', database);
}

export interface Reply {
  readonly document: Doc;
  /** An estimate of its length, so that its buffer seldom has to grow. */
  readonly bytes: number;
}

/** Throws if it is longer than drivers accept. */
export function writeReply(to: Header, requestId: number, { document, bytes }: Reply, moreToCome: boolean): Buffer {
  const writer = new BsonWriter(bytes);
  writer.begin();
  writer.int32(requestId);
  writer.int32(to.requestId);
  writer.int32(to.isLegacy ? OP_REPLY : OP_MSG);
  writer.int32(moreToCome ? MORE_TO_COME : 0);
  // No cursor, from the start, one document.
  if (to.isLegacy) for (const word of [0, 0, 0, 1]) writer.int32(word);
  else writer.byte(0);
  const start = writer.length;
  document.writeTo(writer);
  if (writer.length - start > REPLY_BYTES_MAX) {
    throw new CommandError(
      'BSONObjectTooLarge',
      `A reply of ${writer.length - start} bytes exceeds the limit of ${REPLY_BYTES_MAX}`,
    );
  }
  writer.setInt32(0, writer.length);
  return writer.finish();
}
