import type { Doc } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';
import { PathWalker } from '../../../base/bson/path-walker.js';
import type { Path } from '../../../query/match/condition.js';
import { parseFilter } from '../../../query/match/parse.js';
import type { StoredEvent } from '../../../storage/history/events/event.js';
import { type EventKeys, type KeyFilter, keysAt } from '../../../storage/history/events/event-keys.js';
import { storedVersionsOf } from '../../../storage/history/events/versions.js';
import { fieldsOf, keyFilterOf, pinnedKeys } from './key-filters.js';

/** Of the combinations in one filter, and in one event. Past this, filtering costs less than looking the keys up. */
const KEYS_MAX = 64;

/**
 * Files a change under the values that some fields had before it, and under those that they have after it. All the
 * fields that a filter pins make one key, so that `{status: 'open', tenant: 7}` is not woken by every open order.
 */
class VersionKeys implements EventKeys {
  readonly name: string;
  readonly #paths: readonly PathWalker[];

  constructor(
    paths: readonly Path[],
    private readonly takesArrays: boolean,
  ) {
    this.name = `versions ${takesArrays} ${JSON.stringify(paths)}`;
    this.#paths = paths.map((path) => new PathWalker(path));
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
    for (const path of this.#paths) {
      const parts = keysAt(document, path, this.takesArrays);
      if (!parts || keys.length * parts.length > KEYS_MAX) return undefined;
      keys = product(keys, parts);
    }
    return keys;
  }
}

function product(prefixes: readonly Key[], parts: readonly Key[]): Key[] {
  const keys: Key[] = [];
  for (const prefix of prefixes) for (const part of parts) keys.push(prefix + part);
  return keys;
}

/** What lets a write wake only the live queries that its document was in, or is in now. */
export function liveKeyFilterOf(filter: Doc): KeyFilter | undefined {
  const condition = parseFilter(filter);
  const paths: Path[] = [];
  let keys = [''];
  for (const path of fieldsOf(condition).sort((a, b) => (a.join('.') < b.join('.') ? -1 : 1))) {
    const pinned = pinnedKeys(condition, path);
    if (!pinned || keys.length * pinned.length > KEYS_MAX) continue;
    paths.push(path);
    keys = product(keys, pinned);
  }
  if (paths.length > 0) return [{ source: new VersionKeys(paths, true), keys, ranges: [] }];
  return keyFilterOf(condition, [(path, takesArrays) => new VersionKeys([path], takesArrays)]);
}
