import { Doc } from '../../../base/bson/document.js';
import { copyOf } from '../../../base/bson/layout.js';
import { CommandError } from '../../../base/errors.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { BatchBuilder } from '../../../execution/reads/batch.js';
import { bodyOf, DOCUMENT_OPERATIONS, type StoredEvent } from '../../../storage/history/events/event.js';
import {
  type Bookmarks,
  comparePositions,
  endOf,
  isEndOfCommit,
  type Position,
  parseToken,
  progressToken,
  suffixOf,
  type Token,
  TokenKind,
  tokenDocument,
} from '../../../storage/history/token.js';
import type { StreamPlan } from '../plan.js';
import { idOfEvent, withEventId, withOwnId } from './event-ids.js';
import { extendToken } from './extensions.js';
import { EVENT_BYTES_MAX, splitEvent, tooLarge } from './fragments.js';
import type { Presenter } from './presenter.js';

/** Turns a stream's stored events into what its client gets, and knows which token the client has. */
export class EventBatcher {
  /** The stream has been invalidated. */
  isOver = false;
  /** Where the client is within the next event: past some fragments, or past all but its invalidate. */
  #partial: Token | undefined;
  /** The rest of a split event. It is kept because making it again could give other fragments, if its document has changed. */
  #fragments: Doc[] = [];
  /** The token that the client has, from its last batch or from opening the stream. */
  #token: Doc;
  /** The transaction whose events the client has begun to get, until it has been sent the end of it. */
  #unended: { readonly time: ClusterTime; readonly fields: Doc } | undefined;
  #bookmarks: Bookmarks;
  #suffix: Buffer | undefined;

  constructor(
    private readonly plan: StreamPlan,
    start: Token,
    bookmarks: Bookmarks,
  ) {
    // A copy's tokens of one time must share a cluster's id to sort, and a restore changes the id.
    this.#token = tokenDocument(start.kind === TokenKind.copy ? { ...start, clusterId: bookmarks.clusterId } : start);
    this.#partial = start.kind === TokenKind.event ? start : undefined;
    this.#bookmarks = bookmarks;
    this.#suffix = suffixBytesOf(bookmarks);
  }

  /** Of the fragments of a split event that the client has yet to take. */
  get heldBytes(): number {
    return this.#fragments.reduce((bytes, { byteLength }) => bytes + byteLength, 0);
  }

  /** From now on tokens say that the copy has come this far, or without `copy` that it is done. */
  markCopy(copy: string | undefined): void {
    this.#bookmarks = { ...this.#bookmarks, copy };
    this.#suffix = suffixBytesOf(this.#bookmarks);
  }

  tokenAt(position: Position, copy: string | undefined): Doc {
    const { clusterId, reader, query } = this.#bookmarks;
    return tokenDocument(progressToken(position, { clusterId, reader, query, copy }));
  }

  /** Adds what the event gives to the batch. Returns false if some of that must wait for the next one. */
  offer(event: StoredEvent, presenter: Presenter, batch: BatchBuilder): boolean {
    const { scope } = this.plan;
    const partial = this.#partial && comparePositions(this.#partial, event) === 0 ? this.#partial : undefined;
    if (partial?.fragment === 0) this.#noteDelivered(event);
    else if (this.#fragments.length === 0) {
      const presented = presenter.present(event);
      const document =
        presented &&
        this.#shape(
          this.#suffix ? extendToken(presented, this.#suffix) : presented,
          (event.operation & DOCUMENT_OPERATIONS) !== 0,
        );
      if (document && document.byteLength > EVENT_BYTES_MAX) {
        const token = parseToken(document.get('_id') as Doc);
        const tokenOf = (fragment: number) => tokenDocument({ ...token, fragment });
        this.#fragments = this.split(document, partial?.fragment ?? 0, tokenOf);
      } else if (partial) throw noLongerSplit();
      else if (document && !batch.add(document)) return false;
      if (document) this.#noteDelivered(event);
    }
    if (!this.#offerFragments(batch)) return false;
    if (event.operation & scope.endedBy && !this.#offerInvalidate(event, batch)) return false;
    this.#partial = undefined;
    return true;
  }

  /**
   * To be called before the stream moves to a position: delivers the end of a transaction that this leaves behind.
   * It bypasses the pipeline, which was written for changes. Returns false if it must wait for the next batch.
   */
  reach(position: Position, batch: BatchBuilder): boolean {
    if (this.#partial && comparePositions(this.#partial, position) < 0) this.#partial = undefined;
    const unended = this.#unended;
    if (!unended || comparePositions(position, endOf(unended.time)) < 0) return true;
    const token = this.tokenAt(endOf(unended.time), this.#bookmarks.copy);
    const end = Doc.of([['_id', token], ...unended.fields.fields]);
    if (!batch.add(this.plan.features.addsEventIds ? withOwnId(end) : end)) return false;
    this.#unended = undefined;
    return true;
  }

  /** The fragments of an oversize event that follow those already delivered. */
  split(document: Doc, deliveredCount: number, tokenOf: (fragment: number, of: number) => Doc): Doc[] {
    if (!this.plan.pipeline.splits) throw tooLarge(document);
    const fragments = splitEvent(document, tokenOf);
    if (deliveredCount > fragments.length) {
      throw new CommandError('ChangeStreamFatalError', 'Cannot resume from a fragment: its event now has fewer');
    }
    return fragments.slice(deliveredCount);
  }

  /** The latest of the client's token, the batch's last event and the position. Tokens sort as their text does. */
  resumeToken({ documents }: BatchBuilder, position: Position): Doc {
    this.#raiseToken(documents.at(-1)?.get('_id') as Doc | undefined);
    // Only an event's own token tells a resumed stream that its transaction is yet to be ended.
    if (this.#unended) return this.#token;
    if (isEndOfCommit(position) || comparePositions(parseToken(this.#token), position) < 0) {
      this.#raiseToken(this.tokenAt(position, this.#bookmarks.copy));
    }
    return this.#token;
  }

  /** What the client gets for an event, unless the pipeline drops it. */
  #shape(event: Doc, isOfDocument: boolean): Doc | undefined {
    const shaped = this.plan.pipeline.run(event, isOfDocument);
    if (!shaped || !this.plan.features.addsEventIds) return shaped;
    return shaped === event ? withOwnId(event) : withEventId(shaped, idOfEvent(event));
  }

  #raiseToken(token: Doc | undefined): void {
    const _data = token?.get('_data') as string | undefined;
    // Made anew, because an event's token would keep its whole block alive.
    if (_data && _data > (this.#token.get('_data') as string)) this.#token = Doc.from({ _data });
  }

  #noteDelivered(event: StoredEvent): void {
    if (!this.plan.features.marksTransactionEnds || this.#unended) return;
    const body = bodyOf(event);
    const lsid = body.get('lsid');
    if (!lsid) return;
    const fields = Doc.from({
      lsid,
      txnNumber: body.get('txnNumber'),
      operationType: 'endOfTransaction',
      clusterTime: body.get('clusterTime'),
      wallTime: body.get('wallTime'),
    });
    this.#unended = { time: event.time, fields: fields.detach() };
  }

  #offerFragments(batch: BatchBuilder): boolean {
    for (let fragment = this.#fragments[0]; fragment; fragment = this.#fragments[0]) {
      if (!batch.add(fragment)) return false;
      this.#fragments.shift();
      this.#partial = parseToken(fragment.get('_id') as Doc);
    }
    return true;
  }

  #offerInvalidate(cause: StoredEvent, batch: BatchBuilder): boolean {
    const body = bodyOf(cause);
    this.#partial = parseToken(body.get('_id') as Doc);
    const token = tokenDocument({ ...this.#partial, kind: TokenKind.invalidate, reader: this.#bookmarks.reader });
    const invalidate = Doc.from({
      _id: token,
      operationType: 'invalidate',
      clusterTime: body.get('clusterTime'),
      wallTime: body.get('wallTime'),
    });
    const document = this.#shape(invalidate, false);
    if (document && !batch.add(document)) return false;
    this.#token = token;
    this.isOver = true;
    return true;
  }
}

function suffixBytesOf(bookmarks: Bookmarks): Buffer | undefined {
  const suffix = suffixOf(bookmarks);
  // A copy, because the stream would keep the shared pool's buffer alive.
  return suffix ? copyOf(Buffer.from(suffix, 'latin1')) : undefined;
}

export const noLongerSplit = (): CommandError =>
  new CommandError('ChangeStreamFatalError', 'Cannot resume from a fragment: the pipeline no longer splits its event');
