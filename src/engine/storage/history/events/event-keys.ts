import { Doc } from '../../../base/bson/document.js';
import { encodeKey, type Key, type Span } from '../../../base/bson/key.js';
import type { PathWalker } from '../../../base/bson/path-walker.js';
import { isArray, UNDEFINED, type Value } from '../../../base/bson/value.js';
import { bodyOf, type Operations, type StoredEvent } from './event.js';

// Events are filed under keys, as an index files documents, so that each of many streams can find its own without
// filtering all the others.

/** One way of giving keys to events. */
export interface EventKeys {
  /** The same for all that give the same keys, which can then share the work. */
  readonly name: string;
  /** Undefined if only a stream's own filter can tell whether the event concerns it. */
  keysOf(event: StoredEvent): readonly Key[] | undefined;
}

/** An event passes if it has one of the keys, or a key in one of the ranges, or if its keys cannot be told. */
export interface KeyTest {
  readonly source: EventKeys;
  readonly keys: readonly Key[];
  readonly ranges: readonly Span[];
}

/** Every event that a stream wants passes at least one of these. Some that it does not want may too. */
export type KeyFilter = readonly KeyTest[];

/** Finding an event under each element of a longer array would cost more than filtering it. */
const ARRAY_KEYS_MAX = 64;

/** Such a value may be of any size, and so may its key. */
const isComposite = (value: Value): boolean => isArray(value) || value instanceof Doc;

/**
 * The keys that an index on the path would give the document, or undefined if those are many or long.
 *
 * @param takesArrays False for a range, because different elements of an array may meet its two ends.
 */
export function keysAt(document: Doc, path: PathWalker, takesArrays: boolean): readonly Key[] | undefined {
  const value = path.walk(document) ?? null;
  if (!isArray(value)) return value instanceof Doc ? undefined : [encodeKey(value)];
  if (!takesArrays || path.depth < path.names.length) return undefined;
  if (value.length > ARRAY_KEYS_MAX || value.some(isComposite)) return undefined;
  return (value.length > 0 ? value : [UNDEFINED]).map((element) => encodeKey(element));
}

/** Gives an event the keys of one of its fields. */
export class FieldKeys implements EventKeys {
  readonly name: string;

  /** @param operations Those whose stored event holds the field as a stream will see it. */
  constructor(
    private readonly path: PathWalker,
    private readonly takesArrays: boolean,
    private readonly operations: Operations,
  ) {
    this.name = `${operations} ${takesArrays} ${path.names.join('.')}`;
  }

  keysOf(event: StoredEvent): readonly Key[] | undefined {
    return event.operation & this.operations ? keysAt(bodyOf(event), this.path, this.takesArrays) : undefined;
  }
}
