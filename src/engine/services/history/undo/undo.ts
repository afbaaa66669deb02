import { Doc } from '../../../base/bson/document.js';
import { TRANSACTION_BYTES_MAX, UNDO_NAMED_DOCUMENTS_MAX } from '../../../base/limits.js';
import { checkRoomForQuery, MEMORY } from '../../../base/memory.js';
import type { Namespace } from '../../../base/namespace.js';
import { type Author, type OperationId, type Origin, operationOf } from '../../../base/origin.js';
import { Reservation } from '../../../base/structures/memory-pool.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { Operation } from '../../../base/time/operation.js';
import { Snapshot } from '../../../execution/reads/snapshot.js';
import type { WriteServices } from '../../../execution/writes/commit/services.js';
import type { Versions } from '../../../storage/history/events/versions.js';
import type { Collection } from '../../../storage/state/collection.js';
import { standingOf, UNDO_COMMAND } from './later-changes.js';
import { areSame, CHANGED_SINCE, COLLECTION_GONE, Reverter } from './reverter.js';
import { type Changed, Survey, type UndoRights } from './survey.js';
import { AS_BEFORE, type Outcome, PUT_BACK, type Subject, Worksheet } from './worksheet.js';

export interface UndoRequest {
  readonly id: OperationId;
  readonly isDryRun: boolean;
  readonly author: Author;
  readonly rights: UndoRights;
  /** Whether its client has gone. It then stops between two transactions. */
  isAbandoned(): boolean;
}

/** How many documents of one collection were put back in each way, or on a dry run would be. */
export interface Counts {
  readonly namespace: Namespace;
  deleted: number;
  reverted: number;
  reinserted: number;
}

export interface Named {
  readonly namespace: Namespace;
  /** `{_id}` */
  readonly documentKey: Doc;
}

export interface UndoReport {
  /** Of the operation that is undone, and the time of its first commit. */
  readonly origin: Origin;
  readonly time: ClusterTime;
  /** The undo's own id, if it wrote anything. */
  readonly operation: OperationId | undefined;
  readonly isAtomic: boolean;
  readonly collections: readonly Counts[];
  /** Those that needed nothing, as after an earlier undo. */
  readonly asBeforeCount: number;
  readonly leftAloneCount: number;
  /** The first of them. */
  readonly leftAlone: readonly (Named & { readonly reason: string })[];
  /** On a dry run, a few of the documents as they are and as they would be. */
  readonly examples: readonly (Named & Versions)[];
}

const NAMED_BYTES_MAX = 8 * 1024 * 1024;
const REASON_LENGTH_MAX = 300;
const EXAMPLES_MAX = 3;
const EXAMPLE_BYTES_MAX = 1024 * 1024;

/** Puts back what one operation changed, with ordinary writes, and leaves alone what has been changed again since. */
export async function undo(services: WriteServices, request: UndoRequest, operation: Operation): Promise<UndoReport> {
  checkRoomForQuery(Worksheet.CACHE_BYTES);
  await operation.wait(services.core.barrier());
  const [worksheet, held] = [new Worksheet(), new Reservation(MEMORY.queries)];
  held.set(Worksheet.CACHE_BYTES + NAMED_BYTES_MAX);
  try {
    return await new Undo(services, request, operation, worksheet).run();
  } finally {
    worksheet.close();
    held.release();
  }
}

class Undo {
  readonly #survey: Survey;
  readonly #permitted = new WeakSet<Collection>();

  constructor(
    private readonly services: WriteServices,
    private readonly request: UndoRequest,
    private readonly operation: Operation,
    private readonly worksheet: Worksheet,
  ) {
    this.#survey = new Survey(services.core, request.id, worksheet, request.rights, operation);
  }

  async run(): Promise<UndoReport> {
    const { services, request, operation, worksheet } = this;
    const survey = this.#survey;
    await survey.findDocuments();
    // A client that may not write them all is refused before any image is read.
    for (const place of survey.collections.keys()) this.#collectionOf(place);
    await survey.findSteps();
    await this.#ruleOut();
    const start = survey.start as NonNullable<Survey['start']>;
    const fitsTransaction = survey.bytes <= TRANSACTION_BYTES_MAX;
    if (request.isDryRun) {
      return {
        ...start,
        ...(await this.#count()),
        operation: undefined,
        isAtomic: fitsTransaction,
        examples: this.#examples(),
      };
    }
    const origin = services.core.origins.next(UNDO_COMMAND, { ...request.author, comment: request.id });
    const collectionOf = (subject: Subject) => this.#collectionOf(subject.collection);
    const reverter = new Reverter(services, {
      ...request,
      worksheet,
      origin,
      operation,
      fitsTransaction,
      collectionOf,
    });
    await reverter.run();
    const { commitCount } = reverter;
    const own = commitCount > 0 ? operationOf(origin) : undefined;
    return { ...start, ...(await this.#count()), operation: own, isAtomic: commitCount <= 1, examples: [] };
  }

  /** Gives their outcomes to the documents that history alone says must not be written. */
  async #ruleOut(): Promise<void> {
    for (const page of this.worksheet.subjects()) {
      for (const subject of page) {
        const outcome = await this.#foregoneOutcomeOf(subject);
        if (outcome) this.worksheet.setOutcome(subject.id, outcome);
      }
      await this.operation.pause();
    }
  }

  async #foregoneOutcomeOf(subject: Subject): Promise<Outcome | undefined> {
    const standing = standingOf(subject.later);
    const collection = this.#collectionOf(subject.collection);
    if (!collection) return COLLECTION_GONE;
    if (standing === 'superseded') return AS_BEFORE;
    if (standing === 'changed') return CHANGED_SINCE;
    if (standing === 'unchanged') return undefined;
    if (subject.changeCount === 1) return AS_BEFORE;
    // An interrupted undo may have stopped between two of the document's changes.
    const present = await new Snapshot(this.services.core).get(collection, subject.key);
    return areSame(present, this.worksheet.originalOf(subject)) ? AS_BEFORE : undefined;
  }

  /** It may have been renamed since. The client must be allowed to write it under its present name. */
  #collectionOf(place: number): Collection | undefined {
    const { uuid, namespace } = this.#survey.collections[place] as Changed;
    const collection = this.services.core.state.catalog.withUuid(uuid, namespace);
    if (collection && !this.#permitted.has(collection)) {
      this.request.rights.checkMayWatch(collection.namespace);
      this.request.rights.checkMayWrite(collection.namespace);
      this.#permitted.add(collection);
    }
    return collection;
  }

  #nameOf({ collection, documentKey }: Subject): Named {
    return { namespace: this.#namespaceOf(collection), documentKey: Doc.read(documentKey) };
  }

  #namespaceOf(place: number): Namespace {
    return (this.#collectionOf(place) ?? (this.#survey.collections[place] as Changed)).namespace;
  }

  async #count(): Promise<Pick<UndoReport, 'collections' | 'asBeforeCount' | 'leftAloneCount' | 'leftAlone'>> {
    const collections = this.#survey.collections.map(
      (_, place): Counts => ({ namespace: this.#namespaceOf(place), deleted: 0, reverted: 0, reinserted: 0 }),
    );
    const leftAlone: UndoReport['leftAlone'][number][] = [];
    let [asBeforeCount, leftAloneCount, namedBytes] = [0, 0, 0];
    for (const page of this.worksheet.subjects()) {
      for (const subject of page) {
        const { collection, existed, exists, outcome } = subject;
        if (outcome === AS_BEFORE) asBeforeCount++;
        else if (outcome === null || outcome === PUT_BACK) {
          (collections[collection] as Counts)[!existed ? 'deleted' : exists ? 'reverted' : 'reinserted']++;
        } else {
          const named = { ...this.#nameOf(subject), reason: outcome.slice(0, REASON_LENGTH_MAX) };
          namedBytes += subject.documentKey.length + Buffer.byteLength(named.namespace + named.reason);
          if (++leftAloneCount <= UNDO_NAMED_DOCUMENTS_MAX && namedBytes <= NAMED_BYTES_MAX) leftAlone.push(named);
        }
      }
      await this.operation.pause();
    }
    return { collections, asBeforeCount, leftAloneCount, leftAlone };
  }

  #examples(): UndoReport['examples'] {
    const isSmall = (document: Doc | undefined) => (document?.byteLength ?? 0) <= EXAMPLE_BYTES_MAX / 2;
    return this.worksheet
      .stepsBefore(Number.MAX_SAFE_INTEGER)
      .filter(
        ({ subject, before, after }) =>
          !subject.outcome && subject.changeCount === 1 && isSmall(before) && isSmall(after),
      )
      .slice(0, EXAMPLES_MAX)
      .map(({ subject, before, after }) => ({ ...this.#nameOf(subject), before: after, after: before }));
  }
}
