import type { Namespace } from '../../../base/namespace.js';
import type { HoldsArrays } from '../../../storage/journal/record.js';
import type { Index } from '../../../storage/state/collection.js';

/** The fields of indexes in which a write set puts the first arrays. Every node's planner has to hear of them. */
export class NewArrays {
  readonly #byIndex = new Map<Index, HoldsArrays>();

  get effects(): Iterable<HoldsArrays> {
    return this.#byIndex.values();
  }

  /** A bit for each such field of the index. */
  in(index: Index): number {
    return this.#byIndex.get(index)?.fields ?? 0;
  }

  add(namespace: Namespace, index: Index, fields: number): void {
    const { name } = index.definition;
    this.#byIndex.set(index, { kind: 'holdsArrays', namespace, index: name, fields: fields | this.in(index) });
  }
}
