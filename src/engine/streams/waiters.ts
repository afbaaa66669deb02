import { Doc } from '../bson/document.js';
import { encodeKey, type Key } from '../bson/key.js';
import { isArray, type Value } from '../bson/value.js';
import { bodyOf, DOCUMENT_OPERATIONS, OPERATION_BITS, type Operations, type StoredEvent } from '../history/event.js';
import { type Selection, selects } from '../history/selection.js';
import { databaseOf } from '../namespace.js';
import type { StreamPlan } from './plan.js';
import type { Equality } from './pushdown.js';

/** Which events are worth waking a stream for. */
export interface Interest {
  readonly scope: string;
  readonly selection: Selection;
  readonly equality: Equality | undefined;
  /** The operations whose stored event shows whether the equality holds. */
  readonly decidable: Operations;
}

export function interestOf({ scope, options, pipeline, selection }: StreamPlan): Interest {
  const { fullDocument, fullDocumentBeforeChange } = options;
  // An event that lacks a required image is an error, whatever a filter on its fields would say.
  const isStrict = fullDocument === 'required' || fullDocumentBeforeChange === 'required';
  const equality = isStrict ? undefined : pipeline.equality;
  const isCompletedLater = fullDocument !== 'default' && equality?.path.startsWith('fullDocument');
  const decidable = DOCUMENT_OPERATIONS & ~(isCompletedLater ? OPERATION_BITS.update : 0);
  return { scope: scope.name, selection, equality, decidable };
}

interface Waiter {
  readonly interest: Interest;
  wake(event: StoredEvent): void;
}

/** The waiters of one scope that test the same path, or none. */
class Group {
  readonly all = new Set<Waiter>();
  readonly byKey = new Map<Key, Set<Waiter>>();

  constructor(
    private readonly steps: readonly string[] | undefined,
    private readonly decidable: Operations,
  ) {}

  candidates(event: StoredEvent): Iterable<Waiter> {
    if (!this.steps || !(event.operation & this.decidable)) return this.all;
    let value: Value | undefined = bodyOf(event);
    for (const step of this.steps) {
      if (isArray(value)) return this.all;
      value = value instanceof Doc ? value.get(step) : undefined;
    }
    if (value === undefined) return [];
    return (isArray(value) ? value : [value]).flatMap((element) => [...(this.byKey.get(encodeKey(element)) ?? [])]);
  }
}

/** The streams that have caught up, indexed by scope and equality filter, so that a write wakes only its own. */
export class Waiters {
  readonly #scopes = new Map<string, Map<string, Group>>();

  /** `wake` is called for each event of interest until the returned function is. */
  add(interest: Interest, wake: Waiter['wake']): () => void {
    const { scope, equality, decidable } = interest;
    const waiter = { interest, wake };
    const name = equality ? `${decidable} ${equality.path}` : '';
    const groups = this.#scopes.get(scope) ?? new Map<string, Group>();
    const group = groups.get(name) ?? new Group(equality?.path.split('.'), decidable);
    this.#scopes.set(scope, groups.set(name, group));
    group.all.add(waiter);
    for (const key of equality?.keys ?? []) {
      group.byKey.set(key, (group.byKey.get(key) ?? new Set<Waiter>()).add(waiter));
    }
    return () => {
      if (!group.all.delete(waiter)) return;
      for (const key of equality?.keys ?? []) {
        if (group.byKey.get(key)?.delete(waiter) && group.byKey.get(key)?.size === 0) group.byKey.delete(key);
      }
      if (group.all.size === 0) groups.delete(name);
      if (groups.size === 0) this.#scopes.delete(scope);
    };
  }

  notify(event: StoredEvent): void {
    if (this.#scopes.size === 0) return;
    for (const scope of [event.namespace, databaseOf(event.namespace), '']) {
      for (const group of this.#scopes.get(scope)?.values() ?? []) {
        for (const { interest, wake } of group.candidates(event)) if (selects(interest.selection, event)) wake(event);
      }
    }
  }
}
