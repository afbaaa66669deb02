import { asDocument, fieldOf, integerOf, type RawValue, stringOf } from '../ejson/raw.js';
import { toJson } from '../ejson/write.js';
import { namespaceOf, type Scope } from '../input/namespace.js';
import { commitOf, type Token } from './token.js';

/** No pipeline may change an event's `_id`, so every event has its token. */
export const tokenOf = (event: Buffer): Token => stringOf(fieldOf(fieldOf(asDocument(event), '_id'), '_data')) as Token;

export const operationOf = (event: Buffer): string | undefined => stringOf(fieldOf(asDocument(event), 'operationType'));

export const wallMsOf = (event: Buffer): number | undefined => integerOf(fieldOf(asDocument(event), 'wallTime'));

/** What an event's `ns`, or a rename's `to`, names. A pipeline may have taken either part out. */
export const scopeIn = (field: RawValue | undefined): Scope => ({
  database: stringOf(fieldOf(field, 'db')),
  collection: stringOf(fieldOf(field, 'coll')),
});

/** Whether two neighbouring events were made by one transaction. Its events share a cluster time, and have an `lsid`. */
export const areOfOneTransaction = (event: Buffer, next: Buffer): boolean =>
  isOfTransaction(event) && commitOf(tokenOf(event)) === commitOf(tokenOf(next));

export const isOfTransaction = (event: Buffer): boolean => fieldOf(asDocument(event), 'lsid') !== undefined;

const KEY_LENGTH_MAX = 200;

/** For a message, such as `the update of {"_id":1} in shop.orders`. */
export function describeEvent(event: Buffer): string {
  const [key, ns] = [fieldOf(asDocument(event), 'documentKey'), fieldOf(asDocument(event), 'ns')];
  const namespace = namespaceOf(scopeIn(ns));
  const subject = [key && toJson(key).slice(0, KEY_LENGTH_MAX), namespace].filter(Boolean).join(' in ');
  return `the ${operationOf(event) ?? 'event'} ${subject ? `of ${subject}` : tokenOf(event)}`;
}
