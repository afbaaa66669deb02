import { Doc, type Field } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import { DOCUMENT_BYTES_MAX, ENVELOPE_BYTES_MAX } from '../../../base/limits.js';

/** A full-size document fits with the fields around it, and the reply still fits its own limit. */
export const EVENT_BYTES_MAX = DOCUMENT_BYTES_MAX + ENVELOPE_BYTES_MAX / 2;
/** For a fragment's token and its `splitEvent`. */
const FRAGMENT_HEADER_BYTES = 2304;

export function tooLarge(event: Doc): CommandError {
  const token = event.get('_id') as Doc;
  return new CommandError(
    'BSONObjectTooLarge',
    `BSONObj size: ${event.byteLength} is invalid. Size must be between 0 and ${EVENT_BYTES_MAX}(16MB) First element: ` +
      `_id: { _data: "${token.get('_data')}" }. End the pipeline with $changeStreamSplitLargeEvent, or resume ` +
      'after this token to skip the event.',
    { resumeToken: token },
  );
}

/** Cuts between top-level fields, smallest first. The same event always gives the same fragments, on any node. */
export function splitEvent(event: Doc, tokenOf: (fragment: number, of: number) => Doc): Doc[] {
  const sized = event.fields
    .filter(([name]) => name !== '_id')
    .map((field) => ({ field, bytes: Doc.of([field]).byteLength }))
    .sort((a, b) => a.bytes - b.bytes);
  const groups: Field[][] = [];
  let roomBytes = 0;
  for (const { field, bytes } of sized) {
    if (field[0] === 'splitEvent') {
      throw new CommandError(7182502, "Cannot split an event that has a field named 'splitEvent'");
    }
    if (bytes > roomBytes) {
      groups.push([]);
      roomBytes = EVENT_BYTES_MAX - FRAGMENT_HEADER_BYTES;
    }
    if (bytes > roomBytes) {
      throw new CommandError(7182500, `Cannot split the event: its field '${field[0]}' alone has ${bytes} bytes`);
    }
    groups.at(-1)?.push(field);
    roomBytes -= bytes;
  }
  return groups.map((fields, at) =>
    Doc.of([
      ['_id', tokenOf(at + 1, groups.length)],
      ['splitEvent', Doc.from({ fragment: at + 1, of: groups.length })],
      ...fields,
    ]),
  );
}
