import type { Key, Span } from '../../../base/bson/key.js';
import { MEMORY } from '../../../base/memory.js';
import { Reservation } from '../../../base/structures/memory-pool.js';
import type { Operation } from '../../../base/time/operation.js';
import type { ReadCore } from '../../../cluster/core.js';
import type { Index } from '../../../storage/state/collection.js';
import { Snapshot } from '../../reads/snapshot.js';
import type { Candidate } from '../evaluate/candidates.js';
import type { Evaluation } from '../evaluate/evaluation.js';
import type {
  NeedsDocuments,
  NeedsHolders,
  NeedsKeys,
  NeedsMatches,
  NeedsTurn,
  NeedsUpdate,
  Read,
} from '../evaluate/needs.js';
import type { Target } from '../evaluate/target.js';
import { entriesOf, type View } from '../evaluate/view.js';
import { guardedKey } from '../intents.js';
import { inIdOrder } from './in-id-order.js';
import { inSortOrder } from './in-sort-order.js';

/** A key usually has no holder or one. Each further read of a key that has more asks for this many times as many. */
const HOLDERS_GROWTH = 4;
const PAUSED_UPDATE_MS_MAX = 5000;

/** Does the reading and waiting that the evaluations of one write command ask for. */
export class Fetcher {
  /** The latest search, and the one that a plain write keeps for its later chunks. */
  #searches: Map<Target, AsyncGenerator<readonly Candidate[]>> | undefined;

  constructor(
    private readonly core: ReadCore,
    private readonly operation: Operation,
  ) {}

  /** @param kept A search that is to stay open when another begins. */
  provide(
    evaluation: Evaluation,
    need: Read | NeedsMatches | NeedsKeys | NeedsUpdate | NeedsTurn,
    kept?: Target,
  ): Promise<void> {
    switch (need.need) {
      case 'documents':
      case 'holders':
        return this.read(evaluation.writeSet.view, need);
      case 'matches':
        return this.#search(need.target, kept).catch((error) => evaluation.fail(error));
      case 'keys':
        return this.operation.run(need.work);
      case 'update':
        return this.#update(need).catch((error) => evaluation.fail(error));
      case 'turn':
        return this.operation.yield();
    }
  }

  read(view: View, need: Read): Promise<void> {
    return need.need === 'documents' ? this.#fetchDocuments(view, need) : this.#fetchHolders(view, need);
  }

  /** Ends every search but the one that is named, which frees what they hold. */
  endSearches(kept?: Target): void {
    for (const [target, search] of this.#searches ?? []) {
      if (target === kept) continue;
      this.#searches?.delete(target);
      void search.return(undefined);
    }
  }

  /** With no room to hold its work meanwhile, or once the guards could forget what it read, it goes on without a pause. */
  async #update({ work, heldBytes }: NeedsUpdate): Promise<void> {
    const { operation, core } = this;
    using held = new Reservation(MEMORY.queries);
    held.add(heldBytes);
    const untilMs = held.pool.isFull ? 0 : core.clock.monotonicMs() + PAUSED_UPDATE_MS_MAX;
    while (!work.next().done) if (operation.mustPause && core.clock.monotonicMs() < untilMs) await operation.yield();
  }

  async #fetchDocuments(view: View, { collection, ids }: NeedsDocuments): Promise<void> {
    const documents = await new Snapshot(this.core, view.time).fetch(collection, ids);
    const nameAt = (at: number) => guardedKey(collection, undefined, ids[at] as Key).name;
    view.fetchedDocuments = new Map(documents.map((document, at) => [nameAt(at), document]));
  }

  async #fetchHolders(view: View, { keys }: NeedsHolders): Promise<void> {
    const snapshot = new Snapshot(this.core, view.time);
    view.fetchedHolders ??= new Map();
    for (const { name, collection, index, key } of keys) {
      await this.operation.pause();
      const { ids, rest: span } = view.fetchedHolders.get(name) ?? { ids: [], rest: entriesOf(key) };
      const scan = { span: span as Span, reverse: false, rowsMax: HOLDERS_GROWTH * (ids.length + 1) };
      const { rows, rest } = await snapshot.scanEntries(collection, index as Index, scan);
      view.fetchedHolders.set(name, { ids: [...ids, ...rows.map(({ value }) => value)], rest });
    }
  }

  async #search(target: Target, kept: Target | undefined): Promise<void> {
    this.#searches ??= new Map();
    if (!this.#searches.has(target)) this.endSearches(kept);
    const order = target.statement.multi ? inIdOrder : inSortOrder;
    const search = this.#searches.get(target) ?? order(target, this.operation);
    this.#searches.set(target, search);
    const { done, value } = await search.next();
    if (done) target.candidates.isComplete = true;
    else target.candidates.add(value);
  }
}
