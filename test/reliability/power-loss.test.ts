import { createHash } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { DataDirectory } from '../../src/daemon/data-directory.js';
import { EmbeddedJournal } from '../../src/daemon/journal/embedded.js';
import { systemClock } from '../../src/daemon/system/system-clock.js';
import { runToEnd } from '../../src/engine/base/structures/sliced.js';
import { fetchState, hasState } from '../../src/engine/cluster/catch-up.js';
import { Replica } from '../../src/engine/storage/apply/replica.js';
import { partsOf } from '../../src/engine/storage/history/archive/files.js';
import { bytesOf } from '../../src/engine/storage/history/events/event.js';
import { comparePositions, endOf } from '../../src/engine/storage/history/token.js';
import { filesUnder, setParameter, times } from '../node/harness.js';
import { CLUSTER_ID, hostedNode } from '../node/hosted-node.js';
import { testDirectory } from '../support/backbone.js';
import { VolatileDisk } from './volatile-disk.js';

// The journal takes hold of this function as it loads, so it is led to one that the disk follows before then.
await vi.hoisted(async () => {
  const { default: fs } = await import('node:fs');
  fs.fdatasync = (descriptor, done) => process.nextTick(done, null, fs.fdatasyncSync(descriptor));
  (await import('node:module')).syncBuiltinESMExports();
});

const RANDOM_OUTCOMES = Number(process.env.TESELA_TEST_TEARS ?? 2);
const EVERY_EVENT = { operationsOf: () => 0xffff, wantsImages: true };

const openReplica = (directory, node = 'n1') =>
  new Replica(node, directory, CLUSTER_ID, { event() {}, step() {}, record() {} });

/** Its documents, index entries and events, with their tokens and images. */
function digestOf({ store, state, history }) {
  runToEnd(store.writeInPlace());
  const sum = createHash('sha1');
  const add = (table, space) =>
    sum.update(
      JSON.stringify(
        store.database.prepare(`SELECT key, hex(value) FROM ${table} WHERE space = ? ORDER BY key`).all(space),
      ),
    );
  for (const { space, indexes } of state.catalog.list().toSorted((a, b) => a.space - b.space)) {
    add('documents', space);
    for (const index of indexes) add('entries', index.space);
  }
  for (let at = endOf(state.head.historyFloor); comparePositions(at, endOf(state.head.time)) < 0; ) {
    const { events, through } = history.read(at, EVERY_EVENT);
    for (const event of events) sum.update(bytesOf(event)).update(event.before?.toBytes() ?? '');
    at = through;
  }
  return sum.digest('hex');
}

/** Lays out each different outcome of each cut in turn, and has it checked. Returns how many there were. */
async function checkOutcomes(disk, check) {
  const seen = new Set();
  const root = join(testDirectory(), 'root');
  for (const [at, cut] of disk.cuts.entries()) {
    for (const files of disk.outcomesOf(cut, RANDOM_OUTCOMES)) {
      const sum = createHash('sha1').update(String(cut.promised));
      for (const [path, bytes] of files) sum.update(`${path} ${bytes?.length}`).update(bytes ?? '');
      if (seen.size === seen.add(sum.digest('hex')).size) continue;
      rmSync(root, { recursive: true, force: true });
      for (const [path, bytes] of files) {
        if (bytes) writeFileSync(join(root, path), bytes);
        else mkdirSync(join(root, path));
      }
      try {
        await check(root, cut.promised);
      } catch (error) {
        const listing = files.map(([path, bytes]) => `${path} ${bytes?.length ?? ''}`).join('\n');
        throw new Error(`after cut ${at}, at ${cut.name}, which left${listing}`, { cause: error });
      }
    }
  }
  return seen.size;
}

/** Opens a directory as a starting node does, and returns how far it got and what it then holds. */
async function recover(path) {
  const directory = new DataDirectory(path);
  directory.checkStoreIsThere();
  const replica = openReplica(directory.statePath);
  const journal = new EmbeddedJournal(directory.journalPath);
  try {
    journal.follow(replica.saved, {
      deliver(entries) {
        for (const entry of entries) runToEnd(replica.apply(entry));
      },
      failed(error) {
        throw error;
      },
    });
    runToEnd(replica.checkpoint());
    replica.store.sums.check();
    const { archive } = replica.history;
    for (const copy of archive.files.all()) for (const part of partsOf(copy)) archive.check(copy, part, 0, copy[part]);
    expect(replica.store.database.pragma('main.integrity_check', { simple: true })).toBe('ok');
    return { position: replica.saved.position, digest: digestOf(replica) };
  } finally {
    await journal.close();
    replica.store.close();
    directory.release();
  }
}

test('power lost at any point of a first start, commit, checkpoint, spill, segment roll, index build or expiry loses nothing', async () => {
  const root = testDirectory();
  const applied = vi.spyOn(Replica.prototype, 'apply');
  const disk = new VolatileDisk(root, () => applied.mock.calls.length);
  let heldSteps;
  const onStorageThread = (step) => (heldSteps ? heldSteps.push(step) : setImmediate(step));
  const { client, engine, pass, dataDir } = await hostedNode(join(root, 'home/data'), onStorageThread);
  const { state } = engine.core;
  const filesIn = (folder) => filesUnder(join(dataDir, folder));
  await setParameter(client, { teselaRangeSize: { bytes: 65_536 } });
  const items = await client.db('shop').createCollection('items', { changeStreamPreAndPostImages: { enabled: true } });
  await items.insertMany(times(1200, (_id) => ({ _id, n: -_id })));
  await items.updateOne({ _id: 1 }, { $set: { text: 'x'.repeat(5000) } });
  expect(state.segments.all().length).toBeGreaterThan(1);
  await engine.core.checkpoint();

  // Commits go on between every two steps of the storage thread.
  const { checkpointer } = engine.core.replica;
  await items.updateOne({ _id: 4 }, { $inc: { turns: 1 } });
  await checkpointer.idle;
  heldSteps = [];
  await engine.core.changeInSlices(() => checkpointer.begin());
  let stepCount = 0;
  for (; heldSteps.length > 0; stepCount++) {
    await items.updateOne({ _id: 4 }, { $inc: { turns: 1 } });
    heldSteps.shift()();
  }
  heldSteps = undefined;
  expect(stepCount).toBeGreaterThan(5);

  await items.createIndex({ n: 1 }, { unique: true });
  // The transaction is written in place, as one is that does not fit in memory.
  const isOverfull = vi.spyOn(checkpointer, 'isOverfull', 'get');
  isOverfull.mockImplementation(() => engine.core.replica.store.unsavedBytes > 0);
  await client.withSession((session) =>
    session.withTransaction(async () => {
      await items.deleteOne({ _id: 2 }, { session });
      await items.insertOne({ _id: 'new', n: -2 }, { session });
    }),
  );
  isOverfull.mockRestore();
  await engine.core.checkpoint();
  const [firstSegment, firstJournal] = [filesIn('state/history')[0], filesIn('journal')[0]];
  await setParameter(client, { teselaHistoryRetention: { seconds: 1 } });
  while (filesIn('state/history').includes(firstSegment) || filesIn('journal').includes(firstJournal)) await pass(1000);
  await items.updateOne({ _id: 3 }, { $inc: { n: -5000 } });
  disk.stop();
  await items.insertOne({ _id: 'last', n: 1 });
  engine.close();

  // What a node that never lost power holds after each record.
  const entries = applied.mock.calls.map(([entry]) => entry);
  applied.mockRestore();
  const reference = openReplica(testDirectory());
  const digests = [digestOf(reference)];
  for (const entry of entries) {
    runToEnd(reference.apply(entry));
    digests.push(digestOf(reference));
  }
  reference.store.close();

  const count = await checkOutcomes(disk, async (path, acknowledged) => {
    const { position, digest } = await recover(join(path, 'home/data'));
    expect(position).toBeGreaterThanOrEqual(acknowledged);
    expect(digest).toBe(digests[position]);
  });
  expect(count).toBeGreaterThan(entries.length);
}, 300_000);

test('power lost at any point of installing a snapshot leaves the old state or the new, whole', async () => {
  const { client, engine, pass } = await hostedNode();
  const peers = { call: (_, request) => engine.core.links.service.answer(request) };
  const root = testDirectory();
  const directory = join(root, 'state');
  const positions = [0];
  // Into a new node, into one that was left behind, and in place of a damaged store.
  for (const damaged of [undefined, undefined, 'n2']) {
    await client.db('shop').collection(`c${positions.length}`).insertOne({});
    await pass(2000);
    let isInstalled = false;
    const disk = new VolatileDisk(root, () => isInstalled);
    const before = positions.at(-1);
    await fetchState(directory, before, 'donor', peers, systemClock, damaged);
    isInstalled = true;
    disk.stop();

    const stateOf = (path) => {
      const replica = openReplica(path, 'n2');
      const { saved, state } = replica;
      replica.store.close();
      return { position: saved.position, collections: state.catalog.list().length };
    };
    const after = stateOf(directory);
    expect(after.position).toBeGreaterThan(before);
    const old = { position: before, collections: after.collections - 1 };
    await checkOutcomes(disk, (path, wasInstalled) => {
      // A node that finds no state fetches it again.
      if (!hasState(join(path, 'state'))) return expect(wasInstalled || (before > 0 && !damaged)).toBe(false);
      expect(wasInstalled ? [after] : [old, after]).toContainEqual(stateOf(join(path, 'state')));
    });
    positions.push(after.position);
  }
});
