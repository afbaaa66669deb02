import type { Document } from 'bson';
import { type Evidence, type Reading, tokenOf } from '../../../src/cli/verify/checker/evidence.js';
import type { Random } from '../../../src/cli/verify/random.js';
import type { Host } from '../world/host.js';
import type { World } from '../world/world.js';
import { hasLabel, send, succeeded } from './link.js';
import { TAG_INDEX } from './operator.js';

/** The same for every stream, so that their events are comparable. */
const STREAM_OPTIONS = { showExpandedEvents: true, fullDocumentBeforeChange: 'whenAvailable' };

export async function findOrigin(world: World): Promise<string> {
  const reply = await send(world, world.hosts[0], { aggregate: 1, pipeline: [{ $changeStream: {} }], cursor: {} });
  return reply.cursor.postBatchResumeToken._data;
}

/** Reads streams and data on one node. */
export class Observer {
  constructor(
    private readonly world: World,
    private readonly host: Host,
    private readonly evidence: Evidence,
    private readonly random: Random,
  ) {}

  /** Reads the whole stream, from its origin to the last write. */
  async follow(): Promise<void> {
    const reading = this.evidence.open(this.host.id, this.evidence.origin);
    const isDone = () => this.evidence.isReadToEnd(reading);
    while (!isDone()) await this.#read(reading, 1000, isDone);
  }

  /** Reads a few batches after a token that any node gave out. */
  async resume(): Promise<void> {
    const { evidence, random } = this;
    const event = random.pick(evidence.events);
    // A drop ends a stream on its collection.
    const collection = event?.ns.coll !== 'tagged' && random.chance(0.5) ? event?.ns.coll : undefined;
    const reading =
      event && random.chance(0.8)
        ? evidence.open(this.host.id, tokenOf(event), collection)
        : evidence.open(this.host.id, random.pick(evidence.readings)?.through ?? evidence.origin);
    let batches = random.between(1, 3);
    await this.#read(reading, random.between(1, 8), () => --batches <= 0);
    if (reading.events.length > 0) this.world.note('resume');
  }

  /** Returns whether the node answered. */
  async audit(collection: string): Promise<boolean> {
    const startedAt = this.evidence.now();
    const hint = collection === 'tagged' && this.random.chance(0.5) ? TAG_INDEX : undefined;
    const find = { find: collection, hint, batchSize: 100_000, readConcern: { level: 'snapshot' } };
    const reply = await send(this.world, this.host, find);
    if (!succeeded(reply, 'SnapshotTooOld', ...(hint ? ['BadValue'] : []))) return false;
    this.evidence.reads.push({
      startedAt,
      node: this.host.id,
      collection,
      isWhole: true,
      documents: reply.cursor.firstBatch,
    });
    return true;
  }

  /** Reads one cursor until it fails resumably or enough has been read. */
  async #read(reading: Reading, batchSize: number, isDone: () => boolean): Promise<void> {
    const { world, host, evidence } = this;
    const pipeline = [{ $changeStream: { ...STREAM_OPTIONS, resumeAfter: { _data: reading.through } } }];
    let reply: Document = await send(world, host, {
      aggregate: reading.collection ?? 1,
      pipeline,
      cursor: { batchSize },
    });
    while (!hasLabel(reply, 'ResumableChangeStreamError') && succeeded(reply, 'CursorNotFound')) {
      const { id, ns, firstBatch, nextBatch, postBatchResumeToken } = reply.cursor;
      for (const event of firstBatch ?? nextBatch) evidence.deliver(reading, event);
      evidence.pass(reading, postBatchResumeToken._data);
      if (isDone()) return;
      reply = await send(world, host, {
        getMore: id,
        collection: ns.slice(ns.indexOf('.') + 1),
        batchSize,
        maxTimeMS: 400,
      });
    }
  }
}
