import {
  asDocument,
  documentOf,
  fieldOf,
  fieldsOf,
  hasName,
  integerOf,
  pastElement,
  type RawField,
  valueOfElement,
} from '../ejson/raw.js';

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
