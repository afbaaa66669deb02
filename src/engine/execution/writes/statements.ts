import { Doc } from '../../base/bson/document.js';
import type { Key } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import { BARE_ERROR_BYTES, DOCUMENT_BYTES_MAX } from '../../base/limits.js';
import type { Namespace } from '../../base/namespace.js';
import { countWhile } from '../../base/structures/sorted.js';
import { type ClusterTime, toTimestamp } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import type { Core } from '../../cluster/core.js';
import { isUnavailability } from '../../cluster/links.js';
import type { Environment } from '../../query/environment.js';
import { compileFindProjection } from '../../query/projection/compile.js';
import { compileUpdate, type Update } from '../../query/update/compile.js';
import type { Progress } from '../../storage/journal/record.js';
import type { Collection } from '../../storage/state/collection.js';
import { environmentFor } from '../reads/environment.js';
import { Selector } from '../reads/select.js';
import { notAView } from '../schema/change.js';
import { storable, withTimestamps } from '../schema/storable.js';
import type { Draft } from './draft.js';
import { inOrder } from './in-order.js';
import { type DeleteStatement, keyOf, type Statement, type UpdateStatement, type WriteRequest } from './request.js';
import { validate } from './validation.js';

/** How plain writes and transactions differ while their statements run. */
export interface WritePolicy {
  /** Whether the draft must be committed before it takes more. */
  isFull(draft: Draft): boolean;
  /** Whether a write to many documents needs a draft of its own, because its search outlasts the draft. */
  readonly commitsInChunks: boolean;
  /** Called when the outcome rests on what is absent, which no guard can check. */
  requireFreshness(): void;
  createCollection(namespace: Namespace): Collection;
}

/** These are about the command as a whole, not about one of its statements. */
const failsCommand = (error: CommandError): boolean =>
  isUnavailability(error) ||
  error.is('MaxTimeMSExpired') ||
  error.is('Interrupted') ||
  error.is('SnapshotTooOld') ||
  error.is('HostUnreachable') ||
  error.is('WriteConflict') ||
  error.is('TransactionTooLarge');

/** A write to many documents reads this many at a time. */
const READ_AHEAD_IDS = 250;

/** One statement that updates or deletes, compiled for one draft. */
interface Target {
  readonly statement: UpdateStatement | DeleteStatement;
  readonly environment: Environment;
  readonly selector: Selector;
  readonly update: Update | undefined;
  readonly project: ((document: Doc) => Doc) | undefined;
}

/** Evaluates the statements of one write command into drafts. */
export class StatementRunner {
  /** The capped collections that it has added to, for its caller to take and trim. */
  readonly grownCapped: Collection[] = [];
  /** The documents that a write to many found, in `_id` order, kept from chunk to chunk. */
  #candidates: { readonly statement: Statement; readonly ids: readonly Key[] } | undefined;

  constructor(
    private readonly core: Core,
    private readonly request: WriteRequest,
    private readonly policy: WritePolicy,
    private readonly operation: Operation,
  ) {}

  /** Carries on from where the last step ended, until the command is done or the draft is full. */
  async fill(draft: Draft, last: Progress | undefined): Promise<Progress> {
    const { statements, ordered, namespace, itemizes } = this.request;
    if (!itemizes) notAView(draft.collection(namespace));
    const progress: Progress = { next: last?.next ?? 0, after: last?.after, matched: 0, modified: 0 };
    if (last?.upsertedBytes) progress.upsertedBytes = last.upsertedBytes;
    if (statements.length > 1) {
      draft.upcoming = () =>
        statements.slice(progress.next + 1, progress.next + READ_AHEAD_IDS).flatMap((next) => keyOf(next) ?? []);
    }
    for (let statement = statements[progress.next]; statement; statement = statements[progress.next]) {
      const changes = draft.effects.length;
      if (changes > 0 && (this.#needsOwnDraft(draft, statement) || this.policy.isFull(draft))) break;
      const { matched, modified } = progress;
      let isLast = false;
      try {
        if (statement.kind === 'insert') await this.#insert(draft, statement, statement.document, progress);
        else if (!(await this.#modify(draft, statement, progress))) break;
      } catch (error) {
        if (!(error instanceof CommandError) || failsCommand(error)) throw error;
        progress.errors ??= [];
        progress.errors.push(
          Doc.from({ index: progress.next, code: error.code, errmsg: error.message, ...error.details }),
        );
        isLast = ordered;
      } finally {
        if (itemizes && progress.matched > matched) {
          progress.counts ??= [];
          progress.counts.push([progress.next, progress.matched - matched, progress.modified - modified]);
        }
      }
      if (draft.effects.length === changes) this.policy.requireFreshness();
      progress.next = isLast ? statements.length : progress.next + 1;
      progress.after = undefined;
      if (progress.next < statements.length) await this.operation.pause();
    }
    return progress;
  }

  /** A draft does not show its own writes in a capped collection's order. */
  #needsOwnDraft(draft: Draft, statement: Statement): boolean {
    if (!this.policy.commitsInChunks || statement.kind === 'insert') return false;
    return statement.multi || draft.collection(statement.namespace ?? this.request.namespace)?.cap !== undefined;
  }

  #collectionOf(draft: Draft, { namespace = this.request.namespace }: Statement): Collection | undefined {
    const collection = notAView(draft.collection(namespace));
    if (!collection?.cap || this.policy.commitsInChunks) return collection;
    throw new CommandError(
      'OperationNotSupportedInTransaction',
      `A transaction cannot write to ${namespace}, which is capped`,
    );
  }

  async #insert(draft: Draft, statement: Statement, given: Doc, progress: Progress): Promise<void> {
    const now = () => toTimestamp(this.core.replica.time + 1);
    const document = storable(this.request.keepsEmptyTimestamps ? given : withTimestamps(given, now));
    const collection =
      this.#collectionOf(draft, statement) ??
      this.policy.createCollection(statement.namespace ?? this.request.namespace);
    if (!this.request.bypassValidation) validate(collection, undefined, document, this.core);
    const searching = draft.insert(collection, document);
    if (searching) await searching;
    if (collection.cap && !this.grownCapped.includes(collection)) this.grownCapped.push(collection);
    progress.matched++;
  }

  /** Returns whether the statement is finished. */
  async #modify(draft: Draft, statement: UpdateStatement | DeleteStatement, progress: Progress): Promise<boolean> {
    const collection = this.#collectionOf(draft, statement);
    if (collection) draft.catchUp(collection);
    const target = this.#compile(draft, collection, statement);
    const { point } = target.selector;
    if (point === undefined) this.policy.requireFreshness();
    const matchedBefore = progress.matched;
    const hadBegun = progress.after !== undefined;
    if (collection) {
      if (point !== undefined) {
        await this.#change(draft, collection, target, point, await draft.latest(collection, point), progress);
      } else if (!statement.multi) await this.#changeFirst(draft, collection, target, progress);
      else if (!(await this.#changeAll(draft, collection, target, progress))) return false;
    }
    if (statement.kind === 'update' && statement.upsert && progress.matched === matchedBefore && !hadBegun) {
      await this.#upsert(draft, target, statement, progress);
    }
    return true;
  }

  #compile(draft: Draft, collection: Collection | undefined, statement: Target['statement']): Target {
    const { filter, collation, returns, multi } = statement;
    const environment = environmentFor(this.core, collection, { collation, variables: this.request.variables });
    const selector = new Selector(draft, collection, statement, environment);
    const { keepsEmptyTimestamps } = this.request;
    const update =
      statement.kind === 'update'
        ? compileUpdate(
            statement.update,
            { filter, arrayFilters: statement.arrayFilters, keepsEmptyTimestamps },
            withConstants(environment, statement),
          )
        : undefined;
    if (multi && update?.isReplacement) {
      throw new CommandError('FailedToParse', 'multi update is not supported for replacement-style update');
    }
    const projection = returns?.projection;
    const project =
      projection && !projection.isEmpty ? compileFindProjection(projection, filter, environment) : undefined;
    return { statement, environment, selector, update, project };
  }

  async #changeFirst(draft: Draft, collection: Collection, target: Target, progress: Progress): Promise<void> {
    const searchedAt = draft.time;
    for await (const { id, document } of inOrder(
      target.selector,
      target.statement.sort,
      target.environment,
      this.operation,
    )) {
      draft.catchUp(collection);
      const latest = await draft.latest(collection, id, draft.time === searchedAt ? document : undefined);
      if (await this.#change(draft, collection, target, id, latest, progress)) return;
    }
  }

  async #changeAll(draft: Draft, collection: Collection, target: Target, progress: Progress): Promise<boolean> {
    if (this.#candidates?.statement !== target.statement) {
      const ids: Key[] = [];
      for await (const batch of target.selector.batches(this.operation)) for (const { id } of batch) ids.push(id);
      this.#candidates = { statement: target.statement, ids: ids.sort() };
    }
    const { ids } = this.#candidates;
    const { after = '' } = progress;
    let read:
      | { readonly from: number; readonly time: ClusterTime; readonly documents: readonly (Doc | undefined)[] }
      | undefined;
    for (let at = countWhile(ids, (id) => id <= after); at < ids.length; at++) {
      if (draft.effects.length > 0 && this.policy.isFull(draft)) return false;
      const id = ids[at] as Key;
      await this.operation.pause();
      draft.catchUp(collection);
      if (read?.time !== draft.time || at >= read.from + read.documents.length) {
        read = {
          from: at,
          time: draft.time,
          documents: await draft.fetch(collection, ids.slice(at, at + READ_AHEAD_IDS)),
        };
      }
      const latest = await draft.latest(collection, id, read.documents[at - read.from]);
      if (await this.#change(draft, collection, target, id, latest, progress)) progress.after = id;
    }
    return true;
  }

  /** Returns whether the document matched. It may have changed since the search found it. */
  async #change(
    draft: Draft,
    collection: Collection,
    target: Target,
    id: Key,
    before: Doc | undefined,
    progress: Progress,
  ): Promise<boolean> {
    if (!before || !target.selector.matches(before)) return false;
    const updated = target.update?.apply(before);
    const after = updated ? storable(updated.after) : before;
    const value = returned(target, before, after);
    if (updated) {
      if (!this.request.bypassValidation) validate(collection, before, after, this.core);
      await draft.update(collection, id, before, after === updated.after ? updated : { ...updated, after });
      progress.modified++;
    } else if (!target.update) draft.delete(collection, id, before);
    progress.matched++;
    if (value) progress.value = value;
    return true;
  }

  async #upsert(draft: Draft, target: Target, statement: UpdateStatement, progress: Progress): Promise<void> {
    const document = storable(statement.insertion ?? (target.update as Update).upsert());
    const value = returned(target, undefined, document);
    const entry = Doc.from({ index: progress.next, _id: document.get('_id') });
    const upsertedBytes = (progress.upsertedBytes ?? 0) + entry.byteLength;
    checkFitsReply(upsertedBytes + (value?.byteLength ?? 0) + BARE_ERROR_BYTES * this.request.statements.length);
    await this.#insert(draft, statement, document, progress);
    progress.upserted ??= [];
    progress.upserted.push(entry);
    progress.upsertedBytes = upsertedBytes;
    if (value) progress.value = value;
  }
}

function withConstants(environment: Environment, { constants, update }: UpdateStatement): Environment {
  if (!constants) return environment;
  if (update instanceof Doc) {
    throw new CommandError(51198, 'Constant values may only be specified for pipeline updates');
  }
  return { ...environment, variables: new Map([...environment.variables, ...constants.fields]) };
}

/** What `findAndModify` gives back. It is projected before the write, so that a failure there writes nothing. */
function returned({ statement, project }: Target, before: Doc | undefined, after: Doc): Doc | undefined {
  if (!statement.returns) return undefined;
  const image = statement.returns.image === 'before' ? before : after;
  if (!image || !project) return image;
  const projected = project(image);
  checkFitsReply(projected.byteLength);
  return projected;
}

/** A write that could not be reported is not made. */
function checkFitsReply(bytes: number): void {
  if (bytes <= DOCUMENT_BYTES_MAX) return;
  throw new CommandError(
    'BSONObjectTooLarge',
    `Nothing was written for this statement: the reply, with its document or upserted ids, would exceed ${DOCUMENT_BYTES_MAX} bytes`,
  );
}
