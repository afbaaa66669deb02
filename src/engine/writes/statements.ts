import { Doc } from '../bson/document.js';
import type { Key } from '../bson/key.js';
import { isUnavailability } from '../cluster/links.js';
import { toTimestamp } from '../cluster-time.js';
import type { Core } from '../core.js';
import { CommandError } from '../errors.js';
import type { Progress } from '../journal/record.js';
import { BARE_ERROR_BYTES, DOCUMENT_BYTES_MAX } from '../limits.js';
import type { Operation } from '../operation.js';
import type { Environment } from '../query/environment.js';
import { compileFindProjection } from '../query/projection/compile.js';
import { compileSort } from '../query/sort.js';
import { compileUpdate, type Update } from '../query/update/compile.js';
import { environmentFor } from '../reads/environment.js';
import { Selector } from '../reads/select.js';
import { countWhile } from '../sorted.js';
import type { Collection } from '../state/collection.js';
import type { Draft } from './draft.js';
import type { DeleteStatement, Statement, UpdateStatement, WriteRequest } from './request.js';
import { storable, withTimestamps } from './storable.js';

/** How plain writes and transactions differ while their statements run. */
export interface WritePolicy {
  /** Whether the draft must be committed before it takes more. */
  isFull(draft: Draft): boolean;
  /** Whether a write to many documents needs a draft of its own, because its search outlasts the draft. */
  readonly commitsInChunks: boolean;
  /** Called when the outcome rests on what is absent, which no guard can check. */
  requireFreshness(): void;
  createCollection(draft: Draft): Collection;
}

/** These are about the command as a whole, not about one of its statements. */
const failsCommand = (error: CommandError): boolean =>
  isUnavailability(error) ||
  error.is('MaxTimeMSExpired') ||
  error.is('SnapshotTooOld') ||
  error.is('TransactionTooLarge');

/** The workers of a queue all find the same first match, and all but one of them need a later one. */
const MATCHES_PER_PASS = 256;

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
    const { statements, ordered, namespace } = this.request;
    if (draft.collection(namespace)?.view) {
      throw new CommandError('CommandNotSupportedOnView', `Namespace ${namespace} is a view, not a collection`);
    }
    const progress: Progress = { next: last?.next ?? 0, after: last?.after, matched: 0, modified: 0 };
    if (last?.upsertedBytes) progress.upsertedBytes = last.upsertedBytes;
    for (let statement = statements[progress.next]; statement; statement = statements[progress.next]) {
      const changes = draft.effects.length;
      const needsOwnDraft = this.policy.commitsInChunks && statement.kind !== 'insert' && statement.multi;
      if (changes > 0 && (needsOwnDraft || this.policy.isFull(draft))) break;
      let isLast = false;
      try {
        if (statement.kind === 'insert') await this.#insert(draft, statement.document, progress);
        else if (!(await this.#modify(draft, statement, progress))) break;
      } catch (error) {
        if (!(error instanceof CommandError) || failsCommand(error)) throw error;
        progress.errors ??= [];
        progress.errors.push(
          Doc.from({ index: progress.next, code: error.code, errmsg: error.message, ...error.details }),
        );
        isLast = ordered;
      }
      if (draft.effects.length === changes) this.policy.requireFreshness();
      progress.next = isLast ? statements.length : progress.next + 1;
      progress.after = undefined;
      if (progress.next < statements.length) await this.operation.pause();
    }
    return progress;
  }

  async #insert(draft: Draft, given: Doc, progress: Progress): Promise<Doc> {
    const document = storable(withTimestamps(given, () => toTimestamp(this.core.replica.time + 1)));
    const collection = draft.collection(this.request.namespace) ?? this.policy.createCollection(draft);
    this.#validate(collection, undefined, document);
    await draft.insert(collection, document);
    progress.matched++;
    return document;
  }

  /** Returns whether the statement is finished. */
  async #modify(draft: Draft, statement: UpdateStatement | DeleteStatement, progress: Progress): Promise<boolean> {
    const collection = draft.collection(this.request.namespace);
    if (collection) draft.catchUp(collection);
    const target = this.#compile(draft, collection, statement);
    const { point } = target.selector;
    if (point === undefined) this.policy.requireFreshness();
    const matchedBefore = progress.matched;
    const hadBegun = progress.after !== undefined;
    if (collection) {
      if (point !== undefined) {
        this.#change(draft, collection, target, point, await draft.latest(collection, point), progress);
      } else if (!statement.multi) await this.#changeFirst(draft, collection, target, progress);
      else if (!(await this.#changeAll(draft, collection, target, progress))) return false;
    }
    if (statement.kind === 'update' && statement.upsert && progress.matched === matchedBefore && !hadBegun) {
      await this.#upsert(draft, target, progress);
    }
    return true;
  }

  #compile(draft: Draft, collection: Collection | undefined, statement: Target['statement']): Target {
    const { filter, collation, returns, multi } = statement;
    const environment = environmentFor(this.core, collection, { collation, variables: this.request.variables });
    const selector = new Selector(draft, collection, statement, environment);
    const update = statement.kind === 'update' ? compileUpdate(statement.update, statement, environment) : undefined;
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
    for await (const { id, document } of this.#inOrder(target)) {
      draft.catchUp(collection);
      const latest = await draft.latest(collection, id, draft.time === searchedAt ? document : undefined);
      if (this.#change(draft, collection, target, id, latest, progress)) return;
    }
  }

  /** The matches in the order of the sort. Without an index for it, each pass finds the next few. */
  async *#inOrder({ selector, statement, environment }: Target): AsyncGenerator<{ id: Key; document?: Doc }> {
    if (selector.isSorted) {
      for await (const batch of selector.batches(this.operation)) yield* batch;
      return;
    }
    const { keyOf, compare } = compileSort(statement.sort as Doc, environment);
    for (const offered = new Set<Key>(); ; ) {
      const best: { id: Key; key: ReturnType<typeof keyOf> }[] = [];
      for await (const batch of selector.batches(this.operation)) {
        for (const { id, document } of batch) {
          const key = keyOf(document);
          const last = best[MATCHES_PER_PASS - 1];
          if (offered.has(id) || (last && compare(key, last.key) >= 0)) continue;
          const rank = countWhile(best, (other) => compare(other.key, key) <= 0);
          best.splice(rank, 0, { id, key });
          if (last) best.pop();
        }
      }
      for (const { id } of best) offered.add(id);
      yield* best;
      if (best.length < MATCHES_PER_PASS) return;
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
    for (let at = countWhile(ids, (id) => id <= after); at < ids.length; at++) {
      if (draft.effects.length > 0 && this.policy.isFull(draft)) return false;
      const id = ids[at] as Key;
      await this.operation.pause();
      draft.catchUp(collection);
      if (this.#change(draft, collection, target, id, await draft.latest(collection, id), progress)) {
        progress.after = id;
      }
    }
    return true;
  }

  /** Returns whether the document matched. It may have changed since the search found it. */
  #change(
    draft: Draft,
    collection: Collection,
    target: Target,
    id: Key,
    before: Doc | undefined,
    progress: Progress,
  ): boolean {
    if (!before || !target.selector.matches(before)) return false;
    const updated = target.update?.apply(before);
    const after = updated ? storable(updated.after) : before;
    const value = returned(target, before, after);
    if (updated) {
      this.#validate(collection, before, after);
      draft.update(collection, id, before, after === updated.after ? updated : { ...updated, after });
      progress.modified++;
    } else if (!target.update) draft.delete(collection, id, before);
    progress.matched++;
    if (value) progress.value = value;
    return true;
  }

  async #upsert(draft: Draft, target: Target, progress: Progress): Promise<void> {
    const document = storable((target.update as Update).upsert());
    const value = returned(target, undefined, document);
    const entry = Doc.from({ index: progress.next, _id: document.get('_id') });
    const upsertedBytes = (progress.upsertedBytes ?? 0) + entry.byteLength;
    checkFitsReply(upsertedBytes + (value?.byteLength ?? 0) + BARE_ERROR_BYTES * this.request.statements.length);
    await this.#insert(draft, document, progress);
    progress.upserted ??= [];
    progress.upserted.push(entry);
    progress.upsertedBytes = upsertedBytes;
    if (value) progress.value = value;
  }

  #validate({ validator, options, namespace }: Collection, before: Doc | undefined, after: Doc): void {
    if (!validator || this.request.bypassValidation) return;
    const level = options.get('validationLevel');
    if (level === 'off' || validator(after) || (level === 'moderate' && before && !validator(before))) return;
    if (options.get('validationAction') !== 'warn') {
      const errInfo = Doc.from({ failingDocumentId: after.get('_id') });
      throw new CommandError('DocumentValidationFailure', 'Document failed validation', { errInfo });
    }
    this.core.log.warn({ namespace }, 'a document failed validation');
  }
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
