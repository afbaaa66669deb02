import { Doc, type Field } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';
import type { StoredEvent } from '../../../storage/history/event.js';
import { type Equality, keysAt, type Sorter } from '../../../storage/history/sieve.js';
import { storedVersionsOf } from '../../../storage/history/versions.js';
import { type RequiredValues, requiredValuesOf } from '../pushdown.js';

/** Of one filter, and of one event. Past this, filtering costs less than looking the keys up. */
const KEYS_MAX = 64;
const DOCUMENT = 'fullDocument.';

/**
 * Files a change under the values that some fields had before it, and under those that they have after it. All the
 * fields that a filter pins make one key, so that `{status: 'open', tenant: 7}` is not woken by every open order.
 */
class VersionSorter implements Sorter {
  readonly name: string;
  readonly #paths: readonly (readonly string[])[];

  constructor(paths: readonly string[]) {
    this.name = `versions ${JSON.stringify(paths)}`;
    this.#paths = paths.map((path) => path.split('.'));
  }

  keysOf(event: StoredEvent): readonly Key[] | undefined {
    const versions = storedVersionsOf(event);
    if (!versions) return undefined;
    const [before, after] = [this.#keysIn(versions.before), this.#keysIn(versions.after)];
    return before && after && before.concat(after.filter((key) => !before.includes(key)));
  }

  #keysIn(document: Doc | undefined): Key[] | undefined {
    if (!document) return [];
    let keys = [''];
    for (const steps of this.#paths) {
      const parts = keysAt(document, steps);
      if (!parts || keys.length * parts.length > KEYS_MAX) return undefined;
      keys = product(keys, parts);
    }
    return keys;
  }
}

const product = (prefixes: readonly Key[], parts: readonly Key[]): Key[] =>
  prefixes.flatMap((prefix) => parts.map((part) => prefix + part));

const conjunctsOf = (filter: Doc): Field[] =>
  filter.fields.flatMap((field) => (field[0] === '$and' ? (field[1] as Doc[]).flatMap(conjunctsOf) : [field]));

/** The fields of a filter on documents that can have only a few values, in order of name. */
function pinnedFieldsOf(filter: Doc): RequiredValues[] {
  return conjunctsOf(filter)
    .filter(([name]) => !name.startsWith('$'))
    .flatMap(([name, condition]) => requiredValuesOf(Doc.of([[DOCUMENT + name, condition]])) ?? [])
    .map(({ path, keys }) => ({ path: path.slice(DOCUMENT.length), keys }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** What lets a write wake only the live queries that its document was in, or is in now. */
export function liveEqualityOf(filter: Doc): Equality | undefined {
  const paths: string[] = [];
  let keys = [''];
  for (const pinned of pinnedFieldsOf(filter)) {
    if (keys.length * pinned.keys.length > KEYS_MAX) continue;
    paths.push(pinned.path);
    keys = product(keys, pinned.keys);
  }
  return paths.length > 0 ? { sieve: new VersionSorter(paths), keys } : undefined;
}
