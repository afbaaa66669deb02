import type { Key } from '../../base/bson/key.js';
import { databaseOf } from '../../base/namespace.js';
import { ChurningMap } from '../../base/structures/churning-map.js';
import type { Clock } from '../../base/time/clock.js';
import type { StoredEvent } from '../../storage/history/event.js';
import { selects } from '../../storage/history/selection.js';
import type { Sorter } from '../../storage/history/sieve.js';
import { Pacer } from './pacer.js';
import type { StreamPlan } from './plan.js';

const WAIT_MS_MIN = 1000;
const WAIT_MS_MAX = 20_000;
/** Each wait that runs out costs a reply and a request, so together they are held to this rate. */
const EMPTY_BATCHES_PER_MS = 0.5;

interface Waiter {
  readonly plan: StreamPlan;
  wake(event: StoredEvent): void;
}

/** The waiters of one scope that have the same sieve, or none. */
class Group {
  readonly all = new ChurningMap<Waiter, true>();
  readonly byKey = new ChurningMap<Key, Set<Waiter>>();

  constructor(private readonly sieve: Sorter | undefined) {}

  notify(event: StoredEvent): void {
    const keys = this.sieve?.keysOf(event);
    for (const waiters of keys?.map((key) => this.byKey.get(key) ?? []) ?? [this.all.keys()]) {
      for (const { plan, wake } of waiters) if (selects(plan.selection, event)) wake(event);
    }
  }
}

/** The streams that have caught up, indexed by scope and equality filter, so that a write wakes only its own. */
export class Waiters {
  readonly pacer: Pacer;
  readonly #scopes = new Map<string, Map<string, Group>>();
  #count = 0;

  constructor(clock: Clock) {
    this.pacer = new Pacer(clock);
  }

  /** How long a batch waits for an event if its client has not said. */
  get defaultWaitMs(): number {
    return Math.min(Math.max(this.#count / EMPTY_BATCHES_PER_MS, WAIT_MS_MIN), WAIT_MS_MAX);
  }

  /** `wake` is called for each event of interest until the returned function is. */
  add(plan: StreamPlan, wake: Waiter['wake']): () => void {
    const scope = plan.scope.name;
    const { sieve, keys = [] } = plan.selection.equality ?? {};
    const waiter = { plan, wake };
    const name = sieve?.name ?? '';
    const groups = this.#scopes.get(scope) ?? new Map<string, Group>();
    const group = groups.get(name) ?? new Group(sieve);
    this.#scopes.set(scope, groups.set(name, group));
    group.all.set(waiter, true);
    for (const key of keys) group.byKey.set(key, (group.byKey.get(key) ?? new Set<Waiter>()).add(waiter));
    this.#count++;
    return () => {
      if (!group.all.has(waiter)) return;
      group.all.delete(waiter);
      this.#count--;
      for (const key of keys) {
        if (group.byKey.get(key)?.delete(waiter) && group.byKey.get(key)?.size === 0) group.byKey.delete(key);
      }
      if (group.all.size === 0) groups.delete(name);
      if (groups.size === 0) this.#scopes.delete(scope);
    };
  }

  notify(event: StoredEvent): void {
    if (this.#scopes.size === 0) return;
    for (const scope of [event.namespace, databaseOf(event.namespace), '']) {
      for (const group of this.#scopes.get(scope)?.values() ?? []) group.notify(event);
    }
  }
}
