import { asDocument, documentOf, fieldOf, fieldsOf, integerOf, type RawField, stringOf } from '../ejson/raw.js';
import type { Token } from './token.js';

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
      const split = fieldOf(asDocument(bytes), 'splitEvent');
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
