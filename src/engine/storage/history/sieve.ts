import { Doc } from '../../base/bson/document.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { bodyOf, type Operations, type StoredEvent } from './event.js';

/** Finding an event under each element of a longer array would cost more than filtering it. */
const ARRAY_KEYS_MAX = 64;

/** Files events under keys, so that a stream can find its own without filtering all the others. */
export interface Sorter {
  /** The same for sorters that file events alike. */
  readonly name: string;
  /** Undefined if only a filter can tell whom the event concerns. */
  keysOf(event: StoredEvent): readonly Key[] | undefined;
}

/** A field of events by which many streams can each find their own, without filtering all the others. */
export class Sieve implements Sorter {
  readonly name: string;
  readonly #steps: readonly string[];

  /** @param decidable The operations whose stored event holds the field as a stream will see it. */
  constructor(
    path: string,
    private readonly decidable: Operations,
  ) {
    this.name = `${decidable} ${path}`;
    this.#steps = path.split('.');
  }

  keysOf(event: StoredEvent): readonly Key[] | undefined {
    return event.operation & this.decidable ? keysAt(bodyOf(event), this.#steps) : undefined;
  }
}

/** The keys of the values that an equality on the path would match, or undefined if only a filter can tell. */
export function keysAt(document: Doc, steps: readonly string[]): readonly Key[] | undefined {
  let value: Value | undefined = document;
  for (const step of steps) {
    if (isArray(value)) return undefined;
    value = value instanceof Doc ? value.get(step) : undefined;
  }
  const values = isArray(value) ? value : [value];
  return values.length > ARRAY_KEYS_MAX ? undefined : values.filter(isScalar).map((each) => encodeKey(each));
}

/** No equality asks for these, and they may be of any size. */
const isScalar = (value: Value | undefined): value is Value =>
  value !== undefined && !isArray(value) && !(value instanceof Doc);

/** Only an event that the sieve gives one of the keys, or cannot sort, may pass. */
export interface Equality {
  readonly sieve: Sorter;
  readonly keys: readonly Key[];
}
