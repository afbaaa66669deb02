import type { Key } from '../../base/bson/key.js';
import { countWhile } from '../../base/structures/sorted.js';
import type { StoredEvent } from './event.js';
import type { Equality, Sorter } from './sieve.js';

/** Streams that filter on yet other fields read every event. */
const SIEVES_MAX = 4;
const KEY_LENGTH_MAX = 256;

/** The places of a list's events by their keys. It is filled as far as a stream has asked. */
class Sifted {
  readonly #byKey = new Map<Key, number[]>();
  readonly #unsorted: number[] = [];
  #count = 0;

  constructor(
    private readonly events: readonly StoredEvent[],
    private readonly sieve: Sorter,
  ) {}

  placesOf(keys: readonly Key[], first: number, end: number): number[] {
    for (; this.#count < end; this.#count++) this.#file(this.#count);
    const within = (places: readonly number[] = []) =>
      places.slice(
        countWhile(places, (place) => place < first),
        countWhile(places, (place) => place < end),
      );
    const places = within(this.#unsorted).concat(...keys.map((key) => within(this.#byKey.get(key))));
    return places.length > 1 ? [...new Set(places)].sort((a, b) => a - b) : places;
  }

  #file(place: number): void {
    const keys = this.sieve.keysOf(this.events[place] as StoredEvent);
    if (!keys || keys.some(({ length }) => length > KEY_LENGTH_MAX)) this.#unsorted.push(place);
    else for (const key of keys) if (!this.#byKey.get(key)?.push(place)) this.#byKey.set(key, [place]);
  }
}

/** Events in commit order. Each is sifted once, however many streams filter on the same field. */
export class EventList {
  readonly events: StoredEvent[] = [];
  #sifted: Map<string, Sifted> | undefined;

  /** Those from `first` up to `end`, without most that fail the equality. */
  slice(first: number, end: number, equality: Equality | undefined): StoredEvent[] {
    const sifted = equality && this.#siftedBy(equality.sieve);
    if (!sifted) return this.events.slice(first, end);
    return sifted.placesOf(equality.keys, first, end).map((place) => this.events[place] as StoredEvent);
  }

  #siftedBy(sieve: Sorter): Sifted | undefined {
    this.#sifted ??= new Map();
    if (!this.#sifted.has(sieve.name) && this.#sifted.size < SIEVES_MAX) {
      this.#sifted.set(sieve.name, new Sifted(this.events, sieve));
    }
    return this.#sifted.get(sieve.name);
  }
}
