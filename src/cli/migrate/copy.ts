import { fieldOf, idOf, type RawValue } from '../ejson/raw.js';
import { toJson } from '../ejson/write.js';
import { Failure, isUnavailableCode } from '../failure.js';
import { namespaceOf } from '../input/namespace.js';
import { isCapped, type Listing } from '../mirror/catalog.js';
import { isConflict, type Refusal, type Target } from '../mirror/target.js';
import type { Entry, Ledger } from './ledger.js';
import type { Source } from './source.js';

const ID_LENGTH_MAX = 200;

/** The two ends of a migration, and its record. */
export interface Ends {
  readonly source: Source;
  readonly target: Target;
  readonly ledger: Ledger;
}

export const describeId = (id: RawValue): string => toJson(id).slice(0, ID_LENGTH_MAX);

/**
 * One collection or view of the source, and its copy in the target.
 *
 * Every document in the copy is a version that the source had at the stream's position or later. So it is either the
 * present version, or a change to it is still to come in the stream, and writing it again is always harmless.
 *
 * Versions from different moments can conflict where no two of one moment would:
 * 1. The copy takes Ann, who has the unique key "x".
 * 2. In the source, Ann gives up "x" and Bob takes it.
 * 3. The copy reaches Bob, and the target refuses him.
 * Bob is then postponed, and is read again once the stream has brought Ann up to date.
 */
export class Copy {
  /** Whether the ledger may have postponed documents of this collection. */
  hasPostponed = false;
  /** Why the copy's documents keep an index from being built, if they do. */
  indexObstacle: string | undefined;
  /** Whether the collection has changed since its conflicts were last retried. If not, they are permanent. */
  hasChanged = true;

  /** @param listing The source's, as it was last read. The copy has the same name and options. */
  constructor(
    private readonly ends: Ends,
    readonly entry: Entry,
    public listing: Listing,
  ) {}

  get namespace(): string {
    return namespaceOf(this.listing);
  }

  /** For documents that the copy is not expected to have yet. */
  async insert(documents: readonly Buffer[]): Promise<void> {
    const refusals = this.#onlyConflicts(await this.#target.insert(this.listing, documents), idOf);
    const repeated = refusals.map(({ item }) => item);
    await this.put(repeated, true);
  }

  /** Writes these versions over any that the copy has. Resolves with those that had to be postponed. */
  async put(documents: readonly Buffer[], upsert = this.takesNew): Promise<Refusal<Buffer>[]> {
    const conflicts = this.#onlyConflicts(await this.#target.replace(this.listing, documents, upsert), idOf);
    if (conflicts.length === 0) return conflicts;
    const ids = conflicts.map(({ item }) => idOf(item));
    this.hasPostponed = true;
    await this.ends.ledger.postpone(this.entry, ids);
    // Two documents that exchange their keys would otherwise each wait for the other's old version to go.
    await this.remove(ids);
    return conflicts;
  }

  async remove(ids: readonly RawValue[]): Promise<void> {
    this.#onlyConflicts(await this.ends.target.remove(this.listing, ids), (id) => id);
  }

  /** A capped collection keeps the order of insertion, so nothing is added to it ahead of its scan. */
  get takesNew(): boolean {
    return this.entry.isCopied || !isCapped(this.listing);
  }

  /** The source may have documents that are older than its validator. */
  get #target(): Target {
    const { target } = this.ends;
    return fieldOf(this.listing.options, 'validator') ? target.bypassingValidation() : target;
  }

  #onlyConflicts<Item>(refusals: Refusal<Item>[], idOfItem: (item: Item) => RawValue): Refusal<Item>[] {
    const refusal = refusals.find((each) => !isConflict(each));
    if (!refusal) return refusals;
    if (isUnavailableCode(refusal.code)) throw new Failure('unreachable', refusal.message);
    throw new Failure(
      'failed',
      `The target refuses the document ${describeId(idOfItem(refusal.item))} of ${this.namespace}: ${refusal.message}`,
      'Correct the cause, or the document in the source, and run the same command again.',
    );
  }
}
