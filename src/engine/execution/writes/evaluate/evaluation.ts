import type { Doc } from '../../../base/bson/document.js';
import { encodeKey, type Key } from '../../../base/bson/key.js';
import type { Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import type { Sliced } from '../../../base/structures/sliced.js';
import { toTimestamp } from '../../../base/time/cluster-time.js';
import type { Operation } from '../../../base/time/operation.js';
import type { ReadCore } from '../../../cluster/core.js';
import { isUnavailability } from '../../../cluster/links.js';
import type { LongUpdate, Updated } from '../../../query/update/compile.js';
import type { Progress } from '../../../storage/journal/record.js';
import type { Collection } from '../../../storage/state/collection.js';
import { environmentFor } from '../../reads/environment.js';
import { Snapshot } from '../../reads/snapshot.js';
import { notAView } from '../../schema/change.js';
import { checkId, storable, withTimestamps } from '../../schema/storable.js';
import { guardedKey } from '../intents.js';
import { type DeleteStatement, keyOf, type Statement, type UpdateStatement, type WriteRequest } from '../request.js';
import { type Candidate, Candidates } from './candidates.js';
import { type Change, deletion } from './change.js';
import { NEEDS_TURN, type Need } from './needs.js';
import { Overlay } from './overlay.js';
import { type Start, Tally } from './tally.js';
import { Target } from './target.js';
import type { Duplicate } from './unique-keys.js';
import { validate } from './validation.js';
import { NOT_FETCHED } from './view.js';
import type { WriteSet } from './write-set.js';

/** When a document has to be fetched from another node, this many are. */
const READ_AHEAD_IDS = 250;

/** These are about the command as a whole, not about one of its statements. */
const failsCommand = (error: CommandError): boolean =>
  isUnavailability(error) ||
  error.is('MaxTimeMSExpired') ||
  error.is('Interrupted') ||
  error.is('SnapshotTooOld') ||
  error.is('HostUnreachable');

export interface EvaluationOptions {
  readonly request: WriteRequest;
  readonly operation: Operation;
  readonly writeSet: WriteSet;
  readonly isInTransaction: boolean;
  /** Evaluation stops when the write set has this many changes or bytes. */
  readonly changesMax: number;
  readonly bytesMax: number;
  readonly start: Start;
  /** A statement whose search has begun for an earlier write set, and need not begin again. */
  readonly searched?: Target | undefined;
}

/**
 * Turns the statements of a write command into changes in a write set, one document at a step. It is synchronous:
 * `advance` runs until the write set is ready to commit, or returns what it needs in order to go on.
 */
export class Evaluation {
  readonly writeSet: WriteSet;
  readonly startedMs: number;
  /** How many steps it has finished. */
  stepCount = 0;
  /** Whether the outcome rests on something being absent or unchanged, which no guard can check. */
  restsOnAbsence = false;
  readonly #tally: Tally;
  #target: Target | undefined;
  #changesBeforeStatement: number;
  /** It is kept while the reads for its check are fetched, since another try could draw another `_id`. */
  #unchecked: Change | undefined;
  /** What stopped an upsert's insert. If the holder of the key matches the filter, it is updated instead. */
  #rival: { readonly candidates: Candidates; readonly error: CommandError } | undefined;

  constructor(
    private readonly core: ReadCore,
    private readonly options: EvaluationOptions,
  ) {
    const { request, writeSet, start } = options;
    this.writeSet = writeSet;
    this.startedMs = core.clock.monotonicMs();
    this.#tally = new Tally(request, start);
    this.#changesBeforeStatement = writeSet.effects.length;
    if (!request.itemizes) notAView(writeSet.collection(request.namespace));
  }

  get progress(): Progress {
    return this.#tally.progress;
  }

  /** Returns nothing once the command is done or the write set is full. */
  advance(): Need | undefined {
    const { operation, writeSet } = this.options;
    writeSet.view.checkReadable();
    for (let statement = this.#statement; statement; statement = this.#statement) {
      try {
        const need = this.#step(statement);
        if (need) return need;
        this.stepCount++;
      } catch (error) {
        this.fail(error);
      }
      writeSet.view.fetchedHolders = undefined;
      if (this.#statement && operation.mustPause) return NEEDS_TURN;
    }
    return undefined;
  }

  /** Ends the present statement with an error of its own or of its search. Any other error is thrown on. */
  fail(error: unknown): void {
    if (!(error instanceof CommandError) || failsCommand(error)) throw error;
    const { request, isInTransaction } = this.options;
    this.stepCount++;
    this.#tally.addError(error);
    this.#endStatement(request.ordered || isInTransaction);
  }

  /** The statement of the next step, if there is room for one. */
  get #statement(): Statement | undefined {
    const { request, writeSet, changesMax, bytesMax } = this.options;
    const isFull = writeSet.effects.length >= changesMax || writeSet.bytes + writeSet.entryBytes >= bytesMax;
    return isFull ? undefined : request.statements[this.progress.next];
  }

  #step(statement: Statement): Need | undefined {
    const change =
      this.#unchecked ??
      (statement.kind === 'insert' ? this.#insertion(statement, statement.document) : this.#nextChange(statement));
    if (!change || 'need' in change) return change;
    const obstacle = this.writeSet.add(change);
    const need = obstacle && 'need' in obstacle ? obstacle : undefined;
    this.#unchecked = need && change;
    if (need) return need.need === 'documents' ? this.#readAhead(need.collection, need.ids) : need;
    if (obstacle) return this.#meetDuplicate(change, obstacle as Duplicate);
    return void this.#count(change, change.updated !== undefined);
  }

  #insertion(statement: Statement, given: Doc, returned?: Doc): Change | Need {
    const { request } = this.options;
    const now = () => toTimestamp(this.core.replica.time + 1);
    const after = storable(request.keepsEmptyTimestamps ? given : withTimestamps(given, now));
    const collection = this.#collectionOf(statement);
    if (!collection) return { need: 'collection', namespace: statement.namespace ?? request.namespace };
    if (!request.bypassValidation) validate(collection, undefined, after, this.core);
    const id = after.get('_id') as Value;
    checkId(id);
    return { collection, id: encodeKey(id), before: undefined, after, updated: undefined, returned };
  }

  /** Returns nothing for a step that changes nothing. */
  #nextChange(statement: UpdateStatement | DeleteStatement): Change | Need | undefined {
    const collection = this.#collectionOf(statement);
    this.#target ??= this.#targetFor(statement, collection);
    const target = this.#target;
    const candidates = this.#rival?.candidates ?? target.candidates;
    if (candidates.next) return this.#changeOf(target, collection as Collection, candidates);
    if (!candidates.isComplete) return { need: 'matches', target };
    if (this.#rival) throw this.#rival.error;
    const isUpsert = statement.kind === 'update' && statement.upsert && this.progress.after === undefined;
    if (!isUpsert) return void this.#endStatement();
    const document = storable(statement.insertion ?? (target.update?.upsert() as Doc));
    const returned = target.returned(undefined, document);
    this.#tally.checkRoomForUpsert(document, returned);
    return this.#insertion(statement, document, returned);
  }

  /** Tests the next candidate, which may have changed since the search found it. */
  #changeOf(target: Target, collection: Collection, candidates: Candidates): Change | Need | undefined {
    const { id, document } = candidates.next as Candidate;
    // An earlier commit of the statement, on this node or another, has dealt with it.
    if (id <= (this.progress.after ?? '')) return void candidates.pass();
    const sighting = document && { document, time: target.searchedAt };
    const before = this.writeSet.document(guardedKey(collection, undefined, id), sighting);
    if (before === NOT_FETCHED) return this.#readAhead(collection, candidates.upcoming(READ_AHEAD_IDS));
    // The holder of a unique key need not be the document that the filter names.
    const { point = id, matches } = target.selector;
    if (!before || id !== point || !matches(before)) return void candidates.pass();

    const long = target.update?.applyInSlices?.(before);
    if (!long) return this.#changeFrom(target, collection, id, before, target.update?.apply(before));
    const finish = (updated: Updated | undefined) => this.#changeFrom(target, collection, id, before, updated);
    return { need: 'update', work: this.#keepChange(long.work, finish), heldBytes: long.heldBytes };
  }

  /** Leaves the change of a long update for the next step to check. */
  *#keepChange(update: LongUpdate['work'], finish: (updated: Updated | undefined) => Change | undefined): Sliced {
    const updated = yield* update;
    yield;
    this.#unchecked = finish(updated);
    if (!this.#unchecked) this.stepCount++;
    yield;
  }

  #changeFrom(target: Target, collection: Collection, id: Key, before: Doc, updated: Updated | undefined) {
    const after = updated ? storable(updated.after) : before;
    const returned = target.returned(before, after);
    if (!target.update) return deletion(collection, id, before, returned);
    const change = { collection, id, before, after, updated, returned };
    if (!updated) return void this.#count(change, false);
    if (!this.options.request.bypassValidation) validate(collection, before, after, this.core);
    return change;
  }

  #targetFor(statement: UpdateStatement | DeleteStatement, collection: Collection | undefined): Target {
    const { core, writeSet, progress } = this;
    const { request, searched, isInTransaction } = this.options;
    if (progress.after !== undefined && (!collection || collection.space !== (progress.space ?? collection.space))) {
      const namespace = statement.namespace ?? request.namespace;
      throw new CommandError('QueryPlanKilled', `The collection ${namespace} was dropped or renamed during the write`);
    }
    const isFirst = this.stepCount === 0 && !isInTransaction;
    if (isFirst && searched?.statement === statement && searched.collection?.space === collection?.space) {
      return searched;
    }
    const { collation } = statement;
    const environment = environmentFor(core, collection, { collation, variables: request.variables });
    // With no changes to see, a search is tied to no write set, and can go on for as long as it takes.
    const reader = isFirst ? new Snapshot(core) : new Overlay(core, writeSet);
    return new Target(statement, collection, environment, reader, request);
  }

  #collectionOf({ namespace = this.options.request.namespace }: Statement): Collection | undefined {
    const collection = notAView(this.writeSet.collection(namespace));
    if (!collection?.cap || !this.options.isInTransaction) return collection;
    throw new CommandError(
      'OperationNotSupportedInTransaction',
      `A transaction cannot write to ${namespace}, which is capped`,
    );
  }

  /** Adds the documents that the next statements name, which saves asking another node for each. */
  #readAhead(collection: Collection, ids: readonly Key[]): Need {
    const { statements, namespace } = this.options.request;
    const { next } = this.progress;
    const named = statements
      .slice(next + 1, next + 1 + READ_AHEAD_IDS - ids.length)
      .flatMap((statement) => ((statement.namespace ?? namespace) === collection.namespace && keyOf(statement)) || []);
    return { need: 'documents', collection, ids: [...ids, ...named] };
  }

  /** Of two upserts that race for a unique key, the second finds the document of the first. */
  #meetDuplicate({ before }: Change, { holder, error, pending }: Duplicate): Need | undefined {
    const isUpsert = this.#target && !before;
    if (!isUpsert || this.#target?.statement.hint !== undefined) throw error;
    if (pending) return { need: 'verdict', pending };
    this.#rival = { candidates: new Candidates([holder]), error };
    return undefined;
  }

  /** Counts a document that has been inserted, matched or deleted, and ends its statement unless that wants more. */
  #count({ collection, id, before, after, returned }: Change, isModified: boolean): void {
    const target = this.#target;
    this.#tally.count(isModified, returned);
    if (target && !before) this.#tally.addUpsert(after as Doc);
    if (target?.statement.multi && before && !this.#rival) {
      target.candidates.pass();
      this.progress.after = id;
      this.progress.space = collection.space;
      if (!target.candidates.isExhausted) return;
    }
    this.#endStatement();
  }

  #endStatement(endsCommand = false): void {
    const changes = this.writeSet.effects.length;
    const isSearch = this.#target !== undefined && this.#target.selector.point === undefined;
    this.restsOnAbsence ||= isSearch || changes === this.#changesBeforeStatement;
    this.#changesBeforeStatement = changes;
    this.#target = this.#unchecked = this.#rival = undefined;
    this.#tally.endStatement(endsCommand);
  }
}
