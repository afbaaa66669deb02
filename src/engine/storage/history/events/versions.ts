import type { Doc } from '../../../base/bson/document.js';
import { OPERATION_BITS, type StoredEvent, WHOLE_WRITES, writtenDocumentAt } from './event.js';

/** A document on either side of one change. There is none before an insert, and none after a delete. */
export interface Versions {
  readonly before: Doc | undefined;
  readonly after: Doc | undefined;
}

/** The document that an insert or a replace wrote, which is part of the event and needs no image. */
export const writtenDocumentOf = ({ operation, bytes, start }: StoredEvent): Doc | undefined =>
  operation & WHOLE_WRITES ? writtenDocumentAt(bytes, start) : undefined;

/** Both versions, if the event changes a document and holds them whole. */
export function storedVersionsOf(event: StoredEvent): Versions | undefined {
  const { operation, before } = event;
  if (operation !== OPERATION_BITS.insert && !before) return undefined;
  const after = event.after ?? writtenDocumentOf(event);
  return after || operation === OPERATION_BITS.delete ? { before, after } : undefined;
}
