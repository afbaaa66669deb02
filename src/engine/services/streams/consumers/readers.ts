import { hash, randomBytes } from 'node:crypto';
import { CommandError } from '../../../base/errors.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { parseTokenText } from '../../../storage/history/token.js';
import type { Consumer } from '../../../storage/state/consumers.js';

// A reader is one opening of a consumer, with all its resumptions, and its tokens name it. That a token is later than
// the stored one would not be enough to acknowledge it:
//
// 1. A and B both start after event 0.
// 2. A applies events 1 and 2, and acknowledges 2.
// 3. B applies events 1, 2 and 3, and acknowledges 3.
//
// So a reader may move the position only if no other has moved it since it opened. As hex, a reader is:
//
//     hash of the consumer's name:3 | opened at:7 | random:4

const nameHash = (name: string) => hash('sha1', name).slice(0, 6).toUpperCase();

export const newReader = (name: string, openedAt: ClusterTime): string =>
  (nameHash(name) + openedAt.toString(16).padStart(14, '0') + randomBytes(4).toString('hex')).toUpperCase();

/** Names no reader: the tokens of a stream that is waiting for its turn say nothing of where it will start. */
export const standbyReader = (name: string): string => nameHash(name).padEnd(28, '0');

export const isStandby = (reader: string | undefined): boolean => reader !== undefined && openedAtOf(reader) === 0;

export const openedAtOf = (reader: string): ClusterTime => Number.parseInt(reader.slice(6, 20), 16);

export const readsConsumer = (reader: string, name: string): boolean => reader.startsWith(nameHash(name));

export function checkNotOvertaken(name: string, { token, movedAt }: Consumer, reader: string): void {
  if (movedAt <= openedAtOf(reader) || parseTokenText(token).reader === reader) return;
  throw new CommandError(
    'ConsumerOvertaken',
    `Another reader, or an operator, has moved the consumer ${JSON.stringify(name)} since this one began. ` +
      'To go on from there, open its stream again, without a resume token.',
  );
}
