import { createHash } from 'node:crypto';
import type { Doc } from '../../../base/bson/document.js';
import { TOKEN_TEXT_AT } from '../../../storage/history/token.js';
import { extendByOwnText } from './extensions.js';

// A token cannot tell a receiver that it has had an event before, because it also names a consumer's reader and a
// snapshot's progress. An `eventId` is the same each time that its change is delivered.

/** In a token's text, what follows the marker byte up to the end of the cluster's id. */
const [PLACE_FROM, PLACE_TO] = [TOKEN_TEXT_AT + 2, TOKEN_TEXT_AT + 48];

/** The id of an event that begins with its token, as each does until a pipeline has seen it. */
export const idOfEvent = (event: Doc): string => event.toBytes().toString('latin1', PLACE_FROM, PLACE_TO);

/** `withEventId(event, idOfEvent(event))` for an event that no pipeline has changed, made without decoding anything. */
export const withOwnId = (event: Doc): Doc => extendByOwnText(event, 'eventId', PLACE_FROM, PLACE_TO);

/** A snapshot that resumes reads its documents at a later time, so a copied document is known by its content. */
export const idOfCopy = (collectionId: string, document: Doc): string =>
  createHash('sha1').update(collectionId).update(document.toBytes()).digest('hex').toUpperCase();

/** The id is added last, so that no pipeline has to allow for it. One that sets its own keeps it. */
export const withEventId = (event: Doc, eventId: string): Doc =>
  event.get('eventId') === undefined ? event.append([['eventId', eventId]]) : event;
