import type { DateTime } from '../../base/bson/value.js';
import { documentHashOf } from '../../base/keys/partition.js';
import type { NodeId } from '../../base/peers.js';
import { runToEnd } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { bodyOf, DOCUMENT_OPERATIONS, keyOf, type StoredEvent } from '../../storage/history/events/event.js';
import { unpackEvent } from '../../storage/history/events/packed-event.js';
import { CARRIED_MAPS, type CarriedState, decodeFrames } from '../backup/frames.js';
import { EventApplier } from './event-applier.js';
import { EventArchiver } from './event-archiver.js';
import type { NodeCopy } from './node-copy.js';

/** When a backup or a commit was made. */
export interface Instant {
  readonly time: ClusterTime;
  readonly wallMs: number;
}

export interface StoredIncrement extends Instant {
  read(): AsyncIterable<Buffer>;
}

export interface ReplayPlan {
  /** The increments in order, of which the first continues the base. */
  readonly increments: readonly StoredIncrement[];
  /** The replay stops before the first commit that is later in either respect. */
  readonly until: Instant;
}

export const THE_END: Instant = { time: Number.POSITIVE_INFINITY, wallMs: Number.POSITIVE_INFINITY };

export const isLater = (instant: Instant, until: Instant): boolean =>
  instant.time > until.time || instant.wallMs > until.wallMs;

const wallMsOf = (event: StoredEvent): number => Number((bodyOf(event).get('wallTime') as DateTime).millis);

/** Brings a base that holds everything forward through the increments of its backup. */
export class Replay {
  readonly #applier: EventApplier;
  readonly #archiver: EventArchiver;

  constructor(
    private readonly copy: NodeCopy,
    node: NodeId,
    private readonly pause: () => Promise<void>,
  ) {
    this.#applier = new EventApplier(copy, node, pause);
    this.#archiver = new EventArchiver(copy, node);
  }

  async run({ increments, until }: ReplayPlan): Promise<void> {
    this.#applier.dropUnfinishedIndexes();
    for (const increment of increments) if (!(await this.#replay(increment, until))) break;
    this.#save();
  }

  /** Returns whether all of the increment was wanted. */
  async #replay(increment: StoredIncrement, until: Instant): Promise<boolean> {
    const { head } = this.copy.state;
    for await (const frame of decodeFrames(increment.read())) {
      await this.pause();
      if ('state' in frame) {
        head.time = Math.min(increment.time, until.time);
        if (isLater(increment, until)) return false;
        this.#adopt(frame.state);
        continue;
      }
      for (const event of frame.events.map(unpackEvent)) {
        if (event.time > head.time) {
          if (isLater({ time: event.time, wallMs: wallMsOf(event) }, until)) {
            head.time = Math.min(event.time - 1, until.time);
            return false;
          }
          if (this.#archiver.isFull) this.#save();
          head.time = event.time;
        }
        if (event.operation & DOCUMENT_OPERATIONS) this.#write(event);
        else {
          await this.#applier.changeSchema(event);
          this.#archiver.add(event);
        }
      }
    }
    return true;
  }

  #write(event: StoredEvent): void {
    const key = keyOf(event);
    this.#applier.write(event, key);
    this.#archiver.add({ ...event, fingerprint: documentHashOf(key) & 0xffff });
  }

  #adopt({ settings, historyFloor, imageFloor, maps }: CarriedState): void {
    const { state, store } = this.copy;
    state.head.settings = settings;
    state.catalog.applyImageDefault(state.head.time);
    for (const kind of CARRIED_MAPS) {
      const map = store.maps.named(kind);
      for (const [key] of [...map.entries()]) map.delete(key);
      for (const [key, value] of maps[kind] ?? []) map.set(key, value);
    }
    this.#archiver.expire(historyFloor, imageFloor);
  }

  /** Commits, which bounds SQLite's log, and deletes the superseded versions, which no snapshot will ask for. */
  #save(): void {
    const { store, state, archive } = this.copy;
    this.#archiver.flush();
    runToEnd(store.writeInPlace());
    for (const table of [store.writer.documents, store.writer.entries]) while (table.forgetSome(state.head.time) > 0);
    state.catalog.forgetThrough(state.head.time);
    store.commit();
    archive.files.deleteDiscarded();
  }
}
