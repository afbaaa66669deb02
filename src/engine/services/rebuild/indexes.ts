import type { Doc } from '../../base/bson/document.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import { readDocuments } from '../../execution/reads/stored.js';
import { duplicatesIn, type IndexReader } from '../../execution/schema/duplicates.js';
import type { IndexSpec } from '../../storage/journal/record.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import type { NodeCopy } from './node-copy.js';

export interface IndexChange {
  readonly namespace: Namespace;
  readonly name: string;
  /** `dropped`: some document cannot be put in it. `duplicated`: it was unique, and now refuses only new duplicates. */
  readonly problem: 'dropped' | 'duplicated';
}

/** Documents that are out of date were never checked against later indexes, or against the later documents. */
export class IndexMender {
  readonly #unfit = new Set<Index>();
  #hasStale = false;

  constructor(
    private readonly base: NodeCopy,
    private readonly collection: Collection,
  ) {}

  /** To be told of each such document. */
  admit(document: Doc): void {
    this.#hasStale = true;
    for (const index of this.collection.indexes) {
      try {
        const { arrayFields } = index.definition.keysOf(document);
        if (arrayFields) this.base.state.catalog.noteArrays(index, arrayFields);
      } catch (error) {
        if (!(error instanceof CommandError)) throw error;
        this.#unfit.add(index);
      }
    }
  }

  /** Where a document does not fit an index, the index is changed or dropped. No document is. */
  async mend(pause: () => Promise<void>): Promise<IndexChange[]> {
    if (!this.#hasStale) return [];
    const { namespace, uuid, options } = this.collection;
    const changes: IndexChange[] = [];
    const indexes: IndexSpec[] = [];
    for (const index of this.collection.indexes) {
      const { spec, definition } = index;
      if (this.#unfit.has(index)) changes.push({ namespace, name: definition.name, problem: 'dropped' });
      else if (definition.unique && (await this.#hasDuplicates(index, pause))) {
        changes.push({ namespace, name: definition.name, problem: 'duplicated' });
        const canYield = spec.get('unique') === true;
        indexes.push({ ...index, spec: canYield ? spec.with('unique', undefined).with('prepareUnique', true) : spec });
      } else indexes.push(index);
    }
    const { catalog, head } = this.base.state;
    if (changes.length > 0) catalog.define(namespace, { uuid, options, indexes }, head.time);
    return changes;
  }

  async #hasDuplicates(index: Index, pause: () => Promise<void>): Promise<boolean> {
    const { store, state } = this.base;
    const { time } = state.head;
    const reader: IndexReader = {
      scanEntries: async (_, { space }, scan) => store.entries.scan(space, scan, time),
      fetch: async ({ space }, ids) => readDocuments(store, space, ids, time),
    };
    return !(await duplicatesIn(reader, this.collection, index, { pause }).next()).done;
  }
}
