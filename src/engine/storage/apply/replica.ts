import assert from 'node:assert';
import { databaseOf, isInternalDatabase } from '../../base/namespace.js';
import type { NodeId } from '../../base/peers.js';
import { runToEnd, type Sliced } from '../../base/structures/sliced.js';
import { type ClusterTime, nextTime } from '../../base/time/cluster-time.js';
import { Checkpointer } from '../checkpoint/checkpointer.js';
import type { StoredEvent } from '../history/events/event.js';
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
  readonly checkpointer: Checkpointer;
  readonly #commits: CommitApplier;
  readonly #openedAt: ClusterTime;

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
      this.checkpointer = new Checkpointer(this.store, this.state, this.history);
      this.#openedAt = head.time;
      this.#commits = new CommitApplier(nodeId, this.store, this.state, this.documents, (event) => {
        // No stream shows the internal databases, but a backup needs their changes. Format 1 did not keep them.
        if (!event.origin && isInternalDatabase(databaseOf(event.namespace))) return;
        this.history.add(event);
        observer.event(event);
      });
      // A new cluster's id must be on disk before a token carries it.
      runToEnd(this.checkpoint());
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

  /** How far the journal would not be needed again after a crash. */
  get saved(): SizedMark {
    return this.checkpointer.saved;
  }

  get unsavedBytes(): number {
    return this.state.head.applied.bytes - this.saved.bytes;
  }

  /** An exception leaves the replica half changed: it must be closed without a checkpoint. */
  *apply({ position, revision, record: bytes }: JournalEntry, decoded?: JournalRecord): Sliced {
    const record = decoded ?? decodeRecord(bytes);
    const { head } = this.state;
    assert.equal(position, head.applied.position + 1, 'the journal skipped or repeated a record');
    const verdicts = isNewRecord(this.state, record) ? yield* this.#applyRecord(record) : undefined;
    head.applied = { position, revision, bytes: head.applied.bytes + bytes.length };
    // A backup copies the files as they are after its record.
    if (verdicts && record.items.some(({ kind }) => kind === 'backup')) yield* this.checkpoint();
    this.appliedTime.raise(head.time);
    this.appliedPosition.raise(position);
    this.observer.record(record, verdicts);
    if (!this.checkpointer.isDue) return;
    yield;
    yield* this.checkpointer.begin();
  }

  /** Makes everything applied so far durable, and the store's file whole. Nothing is applied meanwhile. */
  *checkpoint(): Sliced {
    yield* this.checkpointer.begin();
    yield* this.checkpointer.wait();
  }

  /** Leaves the disk as a crash would. */
  close(): void {
    this.checkpointer.close();
    this.store.close();
  }

  /** Deletes a bounded part of what is no longer needed. Returns whether there may be more. */
  *tidy(): Sliced<boolean> {
    const { store, state, documents, checkpointer } = this;
    const { archive } = this.history;
    return yield* deleteSomeGarbage({ store, state, archive, documents, checkpointer }, this.snapshotFloor);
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
      if (item.kind !== 'tick') this.checkpointer.noteWork();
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
