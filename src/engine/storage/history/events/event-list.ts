import type { Key } from '../../../base/bson/key.js';
import { countWhile } from '../../../base/structures/sorted.js';
import type { StoredEvent } from './event.js';
import type { EventKeys, KeyFilter } from './event-keys.js';

/** Streams that filter on yet other fields read every event. */
const INDEXES_MAX = 4;
const KEY_LENGTH_MAX = 256;
/** Looking up more keys than this for each page could cost more than filtering its events. */
const LOOKUPS_MAX = 64;

/** The places of a list's events by their keys. It is filled as far as a stream has asked. */
class EventIndex {
  readonly #byKey = new Map<Key, number[]>();
  readonly #unkeyed: number[] = [];
  #count = 0;

  constructor(
    private readonly events: readonly StoredEvent[],
    private readonly source: EventKeys,
  ) {}

  /** In no order, and some perhaps twice. */
  placesOf(keys: readonly Key[], first: number, end: number): number[] {
    for (; this.#count < end; this.#count++) this.#file(this.#count);
    const within = (places: readonly number[] = []) =>
      places.slice(
        countWhile(places, (place) => place < first),
        countWhile(places, (place) => place < end),
      );
    return within(this.#unkeyed).concat(...keys.map((key) => within(this.#byKey.get(key))));
  }

  #file(place: number): void {
    const keys = this.source.keysOf(this.events[place] as StoredEvent);
    if (!keys || keys.some(({ length }) => length > KEY_LENGTH_MAX)) this.#unkeyed.push(place);
    else for (const key of keys) if (!this.#byKey.get(key)?.push(place)) this.#byKey.set(key, [place]);
  }
}

/** Events in commit order. Each is given its keys once, however many streams filter on the same field. */
export class EventList {
  readonly events: StoredEvent[] = [];
  #indexes: Map<string, EventIndex> | undefined;

  /** Those from `first` up to `end`. If the filter asks for a few values, most that fail it are left out. */
  slice(first: number, end: number, filter: KeyFilter | undefined): StoredEvent[] {
    const places = filter && this.#placesPassing(filter, first, end);
    if (!places) return this.events.slice(first, end);
    const ordered = places.length > 1 ? [...new Set(places)].sort((a, b) => a - b) : places;
    return ordered.map((place) => this.events[place] as StoredEvent);
  }

  #placesPassing(filter: KeyFilter, first: number, end: number): number[] | undefined {
    if (filter.some(({ keys, ranges }) => ranges.length > 0 || keys.length > LOOKUPS_MAX)) return undefined;
    let places: number[] = [];
    for (const { source, keys } of filter) {
      const index = this.#indexOf(source);
      if (!index) return undefined;
      places = places.concat(index.placesOf(keys, first, end));
    }
    return places;
  }

  #indexOf(source: EventKeys): EventIndex | undefined {
    this.#indexes ??= new Map();
    if (!this.#indexes.has(source.name) && this.#indexes.size < INDEXES_MAX) {
      this.#indexes.set(source.name, new EventIndex(this.events, source));
    }
    return this.#indexes.get(source.name);
  }
}
