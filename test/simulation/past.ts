import assert from 'node:assert/strict';
import { join } from 'node:path';
import { type Binary, type Document, deserialize, Long, Timestamp, UUID } from 'bson';

import type { Random } from '../../src/cli/verify/random.js';
import { EVERYTHING } from '../../src/engine/base/bson/key.js';
import { Timestamp as EngineTimestamp } from '../../src/engine/base/bson/value.js';
import { fromTimestamp, toTimestamp } from '../../src/engine/base/time/cluster-time.js';
import type { Engine } from '../../src/engine/engine.js';
import { nodesOf, writeFiles } from '../../src/engine/services/backup/files.js';
import { rebuild } from '../../src/engine/services/rebuild/rebuild.js';
import { type StoredIncrement, THE_END } from '../../src/engine/services/rebuild/replay.js';
import { openStore } from '../../src/engine/storage/migrations/open-store.js';
import { ClusterState } from '../../src/engine/storage/state/cluster-state.js';
import { DATABASE, hasLabel, send, succeeded } from './clients/link.js';
import { Nemesis } from './nemesis.js';
import { inWorld } from './world/run.js';
import type { World } from './world/world.js';

// Live queries, undo and increments of a backup, on a cluster that faults strike.

const ITEMS = 'items';
const LEDGER = 'ledger';
const FAULTS_MS = 5000;
const FILTERS: Document[] = [
  {},
  { tenant: 1 },
  { tenant: { $in: [0, 2] }, n: { $gt: 2 } },
  { $or: [{ n: 0 }, { _id: { $lt: 5 } }] },
];

const timeOf = ({ t, i }: Timestamp) => fromTimestamp(new EngineTimestamp(t, i));
/** JSON keeps the order of fields, and every number here is an int. */
const textOf = (documents: Iterable<Document>) => JSON.stringify([...documents].sort((a, b) => a._id - b._id));

async function* inTurn(pieces: readonly Buffer[]): AsyncGenerator<Buffer> {
  yield* pieces;
}

/** Sends commands to any node. */
class Client {
  constructor(
    private readonly world: World,
    readonly random: Random,
  ) {}

  /** Once, whatever comes of it. */
  try(command: Document): Promise<Document> {
    return send(this.world, this.random.pick(this.world.hosts), command);
  }

  /** Until it succeeds, so it must be safe to repeat. */
  async run(command: Document): Promise<Document> {
    for (;;) {
      const reply = await this.try(command);
      if (succeeded(reply, 'SnapshotTooOld', 'WriteConflict', 'Interrupted')) return reply;
    }
  }

  async find(collection: string, filter: Document = {}): Promise<Document[]> {
    return (await this.run({ find: collection, filter, batchSize: 10_000, readConcern: { level: 'snapshot' } })).cursor
      .firstBatch;
  }

  async present(): Promise<string> {
    const reply = await this.run({ aggregate: ITEMS, pipeline: [{ $changeStream: {} }], cursor: { batchSize: 0 } });
    return reply.cursor.postBatchResumeToken._data;
  }

  /** Gives a cursor's batches until it ends or is lost. */
  async *batches(command: Document, more: Document): AsyncGenerator<Document> {
    const host = this.random.pick(this.world.hosts);
    let reply = await send(this.world, host, command);
    while (!hasLabel(reply, 'ResumableChangeStreamError') && succeeded(reply, 'CursorNotFound')) {
      const { id, ns, firstBatch, nextBatch, postBatchResumeToken } = reply.cursor;
      yield { ...reply, batch: firstBatch ?? nextBatch, token: postBatchResumeToken?._data, isLast: Number(id) === 0 };
      if (Number(id) === 0) return;
      reply = await send(this.world, host, {
        getMore: id,
        collection: ns.slice(ns.indexOf('.') + 1),
        $db: command.$db,
        ...more,
      });
    }
  }

  /** Every event of a collection from a token up to the present. */
  async eventsAfter(collection: string, start: string): Promise<Document[]> {
    const [events, end] = [[] as Document[], await this.present()];
    for (let token = start; token < end; ) {
      const pipeline = [
        { $changeStream: { resumeAfter: { _data: token }, fullDocument: 'required' } },
        { $tesela: { origin: true } },
      ];
      for await (const page of this.batches({ aggregate: collection, pipeline, cursor: {} }, { maxTimeMS: 1 })) {
        events.push(...page.batch);
        token = page.token;
        if (token >= end) break;
      }
    }
    return events;
  }

  /** A random write, which now and then is of a document large enough for its images to be patches. */
  writeTo(collection: string): Document {
    const { random } = this;
    const [_id, tenant, n] = [random.between(0, 19), random.between(0, 2), random.between(0, 6)];
    const large = _id === 0 ? { scan: 'x'.repeat(66_000) } : {};
    const update = (q: Document, u: Document, more = {}) => ({ update: collection, updates: [{ q, u, ...more }] });
    return random.pick([
      update({ _id }, { tenant, n, ...large }, { upsert: true }),
      update({ _id }, { $set: { tenant }, $unset: { n: 1 } }),
      update({ tenant }, { $set: { n } }, { multi: true }),
      update({ _id: { $lt: 3 } }, { $inc: { count: 1 } }, { multi: true }),
      { delete: collection, deletes: [{ q: { _id }, limit: 1 }] },
    ] as [Document, ...Document[]]);
  }
}

/** Keeps the set that a live query describes, reading a few events at a time through any node. */
class LiveReader {
  readonly documents = new Map<number, Document>();
  #token: string | undefined;
  #isCopied = false;

  constructor(
    private readonly world: World,
    private readonly client: Client,
    readonly filter: Document,
  ) {}

  async read(isDone: (token: string) => boolean): Promise<void> {
    const { world, client, filter } = this;
    const batchSize = client.random.between(1, 6);
    if (this.#token) world.note('live resume');
    const pipeline = [
      { $changeStream: { resumeAfter: this.#token && { _data: this.#token } } },
      { $tesela: { live: filter } },
    ];
    for await (const { batch, token } of client.batches(
      { aggregate: ITEMS, pipeline, cursor: { batchSize } },
      { batchSize, maxTimeMS: 200 },
    )) {
      for (const event of batch) this.#apply(event);
      this.#token = token;
      if (isDone(token)) return;
    }
  }

  async readThrough(end: string): Promise<void> {
    const isDone = () => this.#isCopied && (this.#token ?? '') >= end;
    while (!isDone()) await this.read(isDone);
  }

  #apply({ live, documentKey, fullDocument }: Document): void {
    if (!live) {
      assert(!this.#isCopied, 'a second end of the snapshot');
      this.#isCopied = true;
      return;
    }
    assert.equal(this.documents.has(documentKey._id), live !== 'enter', `${live} of ${documentKey._id}`);
    if (live === 'leave') this.documents.delete(documentKey._id);
    else this.documents.set(documentKey._id, fullDocument);
    this.world.note('live event');
  }
}

/** Makes a change to a collection that nobody else writes, and undoes it however often that is cut short. */
async function changeAndUndo(world: World, client: Client): Promise<void> {
  const [before, start] = [await client.find(LEDGER), await client.present()];
  // With an id, so that a late attempt cannot act after its retry has been answered.
  const lsid = { id: new UUID(Uint8Array.from({ length: 16 }, () => client.random.between(0, 255))) };
  const n = client.random.between(0, 6);
  const updates = [0, 1, 1, client.random.between(2, 30)].map((_id) => ({
    q: { _id },
    u: { $inc: { n: n + 1 } },
    upsert: true,
  }));
  await client.run({ update: LEDGER, updates, lsid, txnNumber: Long.ONE });
  const operations = new Set((await client.eventsAfter(LEDGER, start)).map(({ origin }) => origin.operation));
  assert.equal(operations.size, 1, 'a write has one id, whichever attempts made it');
  const { leftAloneCount } = await client.run({ teselaUndo: [...operations][0], $db: 'admin' });
  assert.equal(leftAloneCount, 0);
  assert.equal(textOf(await client.find(LEDGER)), textOf(before));
  world.note('undo');
}

/** A backup in the world's directory, whose increments are kept in memory. */
class Backup {
  readonly #increments: StoredIncrement[] = [];

  private constructor(
    private readonly world: World,
    private readonly nodes: readonly string[],
    public time: Timestamp,
  ) {}

  static async takeBase(world: World): Promise<Backup> {
    const { backups } = world.hosts[0].engine as Engine;
    let isDone = false;
    await (world.hosts[0].engine as Engine).core.barrier();
    const { position, time, files } = await backups.open({ isDone: () => isDone });
    await writeFiles(join(world.directory, 'base'), files, ({ path }, start) => backups.read(position, path, start));
    isDone = true;
    const { seconds: t, increment: i } = toTimestamp(time);
    return new Backup(world, nodesOf(files), new Timestamp({ t, i }));
  }

  /** Returns whether it got to the end. */
  async addIncrement(client: Client): Promise<boolean> {
    const pieces: Buffer[] = [];
    let time: Timestamp | undefined;
    for await (const page of client.batches({ teselaBackupChanges: this.time, $db: 'admin' }, {})) {
      time ??= page.time as Timestamp;
      pieces.push(...page.batch.map(({ piece }: { piece: Binary }) => Buffer.from(piece.value())));
      if (!page.isLast) continue;
      this.time = time;
      this.#increments.push({ time: timeOf(time), wallMs: 0, read: () => inTurn(pieces) });
      this.world.note('increment');
      return true;
    }
    return false;
  }

  /** The items after the commit of that time. */
  async restore(until: Timestamp): Promise<Document[]> {
    const directory = join(this.world.directory, 'restored');
    const sources = this.nodes.map((node) => ({
      node,
      directory: join(this.world.directory, 'base', node),
      isDisposable: false,
    }));
    const replay = { increments: this.#increments, until: { ...THE_END, time: timeOf(until) } };
    const { time } = await rebuild({
      sources,
      directory,
      clusterId: 'B'.repeat(16),
      node: 'n1',
      replay,
      pause: async () => {},
    });
    const store = openStore(directory);
    try {
      const space = new ClusterState(store, undefined).catalog.get(`${DATABASE}.${ITEMS}`)?.space as number;
      const { rows, rest } = store.documents.scan(space, { span: EVERYTHING, reverse: false, rowsMax: 1000 }, time);
      assert.equal(rest, undefined);
      this.world.note('restore');
      return rows.map(({ value }) => deserialize(value, { allowObjectSmallerThanBufferSize: true }));
    } finally {
      store.close();
    }
  }
}

async function play(world: World): Promise<void> {
  const { hosts, random, scheduler } = world;
  const isServing = () => hosts.every(({ dispatcher }) => dispatcher);
  for (const [at, host] of hosts.entries()) host.start(at === 0);
  await world.until(isServing);
  await world.control({ kind: 'configure', settings: { ...world.settings, keepsImages: true } });
  const newClient = () => new Client(world, random.fork());
  const client = newClient();
  const start = await client.present();
  await client.run({ createIndexes: ITEMS, indexes: [{ key: { tenant: 1 }, name: 'tenant' }] });
  await client.run({ insert: LEDGER, documents: [{ _id: 0, n: 0, scan: 'x'.repeat(66_000) }] });
  for (let count = 0; count < 40; count++) await client.run(client.writeTo(ITEMS));
  const backup = await Backup.takeBase(world);
  const baseTime = backup.time;

  const untilMs = scheduler.nowMs + FAULTS_MS;
  const repeat = async (gapMs: number, step: (own: Client) => Promise<unknown>) => {
    for (const own = newClient(); scheduler.nowMs < untilMs; await scheduler.sleep(own.random.between(1, gapMs)))
      await step(own);
  };
  const readers = FILTERS.map((filter) => new LiveReader(world, newClient(), filter));
  await Promise.all([
    new Nemesis(world, random.fork()).run(untilMs),
    ...[1, 2, 3].map(() => repeat(100, (own) => own.try(own.writeTo(ITEMS)))),
    repeat(1000, (own) =>
      own.try({ split: `${DATABASE}.${ITEMS}`, middle: { _id: own.random.between(1, 19) }, $db: 'admin' }),
    ),
    ...readers.map((reader) => repeat(400, (own) => reader.read(() => own.random.chance(0.4)))),
    repeat(300, (own) => changeAndUndo(world, own)),
    repeat(1000, (own) => backup.addIncrement(own)),
  ]);
  await world.until(isServing);
  // A write whose client gave up may still be under way.
  await scheduler.sleep(5000);

  const end = await client.present();
  for (const reader of readers) {
    await reader.readThrough(end);
    assert.equal(textOf(reader.documents.values()), textOf(await client.find(ITEMS, reader.filter)));
  }

  while (!(await backup.addIncrement(client)));
  const events = await client.eventsAfter(ITEMS, start);
  const until: Timestamp =
    random.pick(events.filter(({ clusterTime }) => clusterTime.greaterThan(baseTime)))?.clusterTime ?? baseTime;
  const replayed = new Map<number, Document>();
  for (const { clusterTime, documentKey, fullDocument } of events) {
    if (clusterTime.greaterThan(until)) break;
    if (fullDocument) replayed.set(documentKey._id, fullDocument);
    else replayed.delete(documentKey._id);
  }
  assert.equal(textOf(await backup.restore(until)), textOf(replayed.values()));
}

/** Returns how often each notable thing happened. */
export function simulatePast(seed: number): Promise<Record<string, number>> {
  return inWorld({ seed, deadlineMs: 120_000 }, async (world) => {
    await play(world);
    return world.counts;
  });
}
