import {
  asDocument,
  documentOf,
  fieldOf,
  fieldsOf,
  hasName,
  integerOf,
  pastElement,
  type RawField,
  stringOf,
  valueOfElement,
} from '../ejson/raw.js';
import { toJson } from '../ejson/write.js';
import { commitOf, type Token } from './token.js';

/** No pipeline may change an event's `_id`, so every event has its token. */
export const tokenOf = (event: Buffer): Token => stringOf(fieldOf(fieldOf(asDocument(event), '_id'), '_data')) as Token;

export const operationOf = (event: Buffer): string | undefined => stringOf(fieldOf(asDocument(event), 'operationType'));

export const wallMsOf = (event: Buffer): number | undefined => integerOf(fieldOf(asDocument(event), 'wallTime'));

/** Joins the fragments into which a node splits an event too large for one reply. */
export class Reassembler {
  /** The fields of the fragments seen so far, while an event is incomplete. */
  #fields: RawField[] | undefined;

  get isMidEvent(): boolean {
    return this.#fields !== undefined;
  }

  /** The events that these complete. */
  push(received: readonly Buffer[]): Buffer[] {
    const events: Buffer[] = [];
    for (const bytes of received) {
      // A fragment has `splitEvent` straight after its `_id`, so no other event is searched to its end.
      const second = pastElement(bytes, 4);
      const split = bytes[second] && hasName(bytes, second, 'splitEvent') && valueOfElement(bytes, second);
      const event = split
        ? this.#join(bytes, integerOf(fieldOf(split, 'fragment')), integerOf(fieldOf(split, 'of')))
        : bytes;
      if (event) events.push(event);
    }
    return events;
  }

  #join(bytes: Buffer, fragment: number | undefined, of: number | undefined): Buffer | undefined {
    if (fragment === 1 && of !== undefined) this.#fields = [];
    // A watch resumed from another program's token can begin between two fragments. The rest pass as they are.
    if (!this.#fields) return bytes;
    const fields = fieldsOf(asDocument(bytes));
    this.#fields.push(...fields.filter(({ name }) => name !== '_id' && name !== 'splitEvent'));
    if (fragment !== of) return undefined;
    // The last fragment's token is the one that resumes after the whole event.
    const event = documentOf([...fields.filter(({ name }) => name === '_id'), ...this.#fields]);
    this.#fields = undefined;
    return event;
  }
}

/** Whether two neighbouring events were made by one transaction. Its events share a cluster time, and have an `lsid`. */
export const areOfOneTransaction = (event: Buffer, next: Buffer): boolean =>
  isOfTransaction(event) && commitOf(tokenOf(event)) === commitOf(tokenOf(next));

export const isOfTransaction = (event: Buffer): boolean => fieldOf(asDocument(event), 'lsid') !== undefined;

const KEY_LENGTH_MAX = 200;

/** For a message, such as `the update of {"_id":1} in shop.orders`. */
export function describeEvent(event: Buffer): string {
  const [key, ns] = [fieldOf(asDocument(event), 'documentKey'), fieldOf(asDocument(event), 'ns')];
  const namespace = ['db', 'coll'].flatMap((part) => stringOf(fieldOf(ns, part)) ?? []).join('.');
  const subject = [key && toJson(key).slice(0, KEY_LENGTH_MAX), namespace].filter(Boolean).join(' in ');
  return `the ${operationOf(event) ?? 'event'} ${subject ? `of ${subject}` : tokenOf(event)}`;
}
