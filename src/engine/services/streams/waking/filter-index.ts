import type { Key } from '../../../base/bson/key.js';
import { databaseOf } from '../../../base/namespace.js';
import { ChurningMap } from '../../../base/structures/churning-map.js';
import { IntervalTree } from '../../../base/structures/interval-tree.js';
import type { StoredEvent } from '../../../storage/history/events/event.js';
import type { EventKeys, KeyFilter, KeyTest } from '../../../storage/history/events/event-keys.js';

/** The members of one scope whose filters ask for keys from the same source, or those that have no such filter. */
export class Group<T> {
  readonly #all = new ChurningMap<T, true>();
  readonly #byKey = new Map<Key, Set<T>>();
  readonly #byRange = new IntervalTree<T>();

  constructor(private readonly source: EventKeys | undefined) {}

  get isEmpty(): boolean {
    return this.#all.size === 0;
  }

  members(): Iterable<T> {
    return this.#all.keys();
  }

  add(member: T, test: KeyTest | undefined): () => void {
    const { keys = [], ranges = [] } = test ?? {};
    this.#all.set(member, true);
    for (const key of keys) this.#byKey.set(key, (this.#byKey.get(key) ?? new Set<T>()).add(member));
    const removals = ranges.map((range) => this.#byRange.add(range, member));
    return () => {
      this.#all.delete(member);
      for (const key of keys) {
        const members = this.#byKey.get(key);
        if (members?.delete(member) && members.size === 0) this.#byKey.delete(key);
      }
      for (const remove of removals) remove();
    };
  }

  /** The members that could want the event, some perhaps twice. */
  find(event: StoredEvent): T[] {
    const keys = this.source?.keysOf(event);
    if (!keys) return [...this.#all.keys()];
    const found: T[] = [];
    for (const key of keys) {
      for (const member of this.#byKey.get(key) ?? []) found.push(member);
      this.#byRange.collect(key, found);
    }
    return found;
  }
}

/** Streams by their scopes and key filters. It finds those that could want an event without trying the others. */
export class FilterIndex<T> {
  readonly #scopes = new Map<string, Map<string, Group<T>>>();

  /**
   * Returns the function that removes the member.
   *
   * @param scope A namespace, a database's name, or empty for the cluster.
   */
  add(member: T, scope: string, filter: KeyFilter | undefined): () => void {
    const groups = this.#scopes.get(scope) ?? new Map<string, Group<T>>();
    this.#scopes.set(scope, groups);
    // A filter that no event can pass has no tests, but what ends its stream must still reach it.
    const removals = (filter?.length ? filter : [undefined]).map((test) => {
      const name = test?.source.name ?? '';
      const group = groups.get(name) ?? new Group<T>(test?.source);
      groups.set(name, group);
      const remove = group.add(member, test);
      return () => {
        remove();
        if (group.isEmpty) groups.delete(name);
      };
    });
    return () => {
      for (const remove of removals) remove();
      if (groups.size === 0) this.#scopes.delete(scope);
    };
  }

  /** Some perhaps twice. */
  *members(): Generator<T> {
    for (const groups of this.#scopes.values()) for (const group of groups.values()) yield* group.members();
  }

  /** The groups of every scope that contains the namespace. */
  groupsOf(namespace: string): Group<T>[] {
    const found: Group<T>[] = [];
    for (const scope of [namespace, databaseOf(namespace), '']) {
      for (const group of this.#scopes.get(scope)?.values() ?? []) found.push(group);
    }
    return found;
  }
}
