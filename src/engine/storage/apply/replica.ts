import assert from 'node:assert';
import { UNSAVED_BYTES_MAX } from '../../base/limits.js';
import { databaseOf, isInternalDatabase } from '../../base/namespace.js';
import type { NodeId } from '../../base/peers.js';
import { runToEnd, type Sliced } from '../../base/structures/sliced.js';
import { type ClusterTime, nextTime } from '../../base/time/cluster-time.js';
import type { StoredEvent } from '../history/event.js';
import { History } from '../history/history.js';
import { decodeCommit, decodeRecord } from '../journal/encoding.js';
import type { JournalEntry } from '../journal/journal.js';
import type { CommitItem, JournalRecord, SizedMark, Step, Verdict } from '../journal/record.js';
import { openStore } from '../migrations/open-store.js';
import { ClusterState } from '../state/cluster-state.js';
import type { Store } from '../store/store.js';
import { CommitApplier } from './commits.js';
import { applyControl } from './controls.js';
import { DocumentApplier } from './documents.js';
import { isNewRecord, judge } from './guards.js';
import { deleteSomeGarbage } from './upkeep.js';
import { Watermark } from './watermark.js';

/** Is told what apply did, and cannot affect it. */
export interface ApplyObserver {
  event(event: StoredEvent): void;
  step(step: Step): void;
  record(record: JournalRecord, verdicts: readonly Verdict[] | undefined): void;
}

/** This node's copy of the cluster: the journal's records, applied in order. */
export class Replica {
  readonly store: Store;
  readonly state: ClusterState;
  readonly history: History;
  readonly documents: DocumentApplier;
  readonly appliedTime: Watermark;
  readonly appliedPosition: Watermark;
  /** How far the journal would not be needed again after a crash. */
  saved: SizedMark;
  readonly #commits: CommitApplier;
  readonly #openedAt: ClusterTime;
  #hasUnsavedWork = false;

  constructor(
    nodeId: NodeId,
    directory: string,
    newClusterId: string | undefined,
    private readonly observer: ApplyObserver,
  ) {
    this.store = openStore(directory);
    try {
      this.state = new ClusterState(this.store, newClusterId);
      const { head } = this.state;
      this.history = new History(nodeId, this.store, this.state);
      this.documents = new DocumentApplier(this.store, this.state);
      this.appliedTime = new Watermark(head.time);
      this.appliedPosition = new Watermark(head.applied.position);
      this.saved = head.applied;
      this.#openedAt = head.time;
      this.#commits = new CommitApplier(nodeId, this.store, this.state, this.documents, (event) => {
        // No stream shows the internal databases, but a backup needs their changes. Format 1 did not keep them.
        if (!event.origin && isInternalDatabase(databaseOf(event.namespace))) return;
        this.history.add(event);
        observer.event(event);
      });
      // A new cluster's id must be on disk before a token carries it.
      this.checkpoint();
    } catch (error) {
      this.store.close();
      throw error;
    }
  }

  get time(): ClusterTime {
    return this.state.head.time;
  }

  /** The oldest snapshot that can be read. Superseded versions do not outlive the process. */
  get snapshotFloor(): ClusterTime {
    return Math.max(this.state.head.snapshotFloor, this.#openedAt);
  }

  get unsavedBytes(): number {
    return this.state.head.applied.bytes - this.saved.bytes;
  }

  /** Whether a checkpoint would save more than ticks. */
  get hasUnsavedWork(): boolean {
    return this.#hasUnsavedWork;
  }

  /** An exception leaves the replica half changed: it must be closed without a checkpoint. */
  *apply({ position, revision, record: bytes }: JournalEntry, decoded?: JournalRecord): Sliced {
    const record = decoded ?? decodeRecord(bytes);
    const { head } = this.state;
    assert.equal(position, head.applied.position + 1, 'the journal skipped or repeated a record');
    const verdicts = isNewRecord(this.state, record) ? yield* this.#applyRecord(record) : undefined;
    head.applied = { position, revision, bytes: head.applied.bytes + bytes.length };
    this.appliedTime.raise(head.time);
    this.appliedPosition.raise(position);
    this.observer.record(record, verdicts);
    if (this.unsavedBytes < UNSAVED_BYTES_MAX) return;
    yield;
    yield* this.checkpointInSlices();
  }

  /** History is synced first, so the store never names an event that a crash could take away. */
  *checkpointInSlices(): Sliced {
    yield* this.history.save();
    yield;
    this.state.save();
    yield* this.store.commitInSlices();
    this.saved = this.state.head.applied;
    this.#hasUnsavedWork = false;
    if (!this.store.isFrozen) this.history.archive.files.deleteDiscarded();
  }

  checkpoint(): void {
    runToEnd(this.checkpointInSlices());
  }

  /** Deletes a bounded part of what is no longer needed. Returns whether there may be more. */
  *tidy(): Sliced<boolean> {
    const { store, state, documents } = this;
    const { archive } = this.history;
    const hasDeleted = yield* deleteSomeGarbage({ store, state, archive, documents }, this.snapshotFloor);
    this.#hasUnsavedWork ||= archive.files.hasDiscarded || hasDeleted;
    return hasDeleted;
  }

  *#applyRecord(record: JournalRecord): Sliced<Verdict[]> {
    const { head, members, parts } = this.state;
    members.hear(record);
    if (record.sequence === 1) parts.discardAll(record.writer);
    head.wallMs = members.trustedWallMs(record.wallMs);
    const verdicts: Verdict[] = [];
    for (const item of record.items) {
      if (verdicts.length > 0) yield;
      const time = nextTime(head.time, head.wallMs);
      const objection =
        item.kind === 'commit'
          ? yield* this.#applyCommit(item, record.writer, verdicts, time)
          : applyControl(this.state, item, record.writer, time);
      if (!objection) head.time = time;
      head.foundedAt ||= head.time;
      verdicts.push(objection ?? time);
      this.#hasUnsavedWork ||= item.kind !== 'tick';
    }
    for (const lane of record.abandoned) parts.discard(record.writer, lane);
    for (const part of record.parts) parts.add(record.writer, part);
    return verdicts;
  }

  /** Returns why the commit is void, if it is. */
  *#applyCommit(
    item: CommitItem,
    writer: NodeId,
    earlier: readonly Verdict[],
    time: ClusterTime,
  ): Sliced<string | undefined> {
    const { body, decoded } = item;
    const commit =
      decoded ?? (yield* decodeCommit(typeof body === 'number' ? yield* this.state.parts.join(writer, body) : body));
    if (typeof body === 'number') this.state.parts.discard(writer, body);
    const objection = yield* judge(this.state, item, commit, earlier);
    if (objection) return objection;
    yield* this.#commits.apply(commit, writer, time);
    this.state.head.time = time;
    if (commit.step) this.observer.step(commit.step);
    return undefined;
  }
}
