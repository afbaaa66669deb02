import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize } from 'bson';
import { expect, onTestFinished, test } from 'vitest';
import { Doc } from '../../src/engine/base/bson/document.js';
import { EVERYTHING } from '../../src/engine/base/bson/key.js';
import { nodesOf, writeFiles } from '../../src/engine/services/backup/files.js';
import { rebuild } from '../../src/engine/services/rebuild/rebuild.js';
import { Replica } from '../../src/engine/storage/apply/replica.js';
import { bodyOf } from '../../src/engine/storage/history/events/event.js';
import { endOf } from '../../src/engine/storage/history/token.js';
import { DATABASE, send } from '../simulation/clients/link.js';
import { World } from '../simulation/world/world.js';
import { scratchDirectory } from '../support/node.js';

// Simulated clusters whose ranges and segments are splitting and moving all the while.

const NAMESPACE = `${DATABASE}.things`;
const SEEDS = [1, 2, 3, 7, 8, 12, 27];

async function write(world, count) {
  const { random, hosts } = world;
  for (let written = 0; written < count; written++) {
    const q = { _id: random.between(0, 60) };
    const u = { tags: [random.between(0, 9), random.between(0, 9)], padding: 'x'.repeat(200) };
    const command = random.chance(0.2)
      ? { delete: 'things', deletes: [{ q, limit: 1 }] }
      : { update: 'things', updates: [{ q, u, upsert: true }] };
    await send(world, random.pick(hosts), command);
    const { ranges } = hosts[0].engine.core.state;
    const range = random.pick(ranges.all());
    const replaces = ranges.placementOf(range).placedAt;
    const target = [random.pick(hosts).id];
    if (random.chance(0.2)) await world.control({ kind: 'place', of: 'range', item: range.id, replaces, target });
  }
}

/** Writes go on while the files are read. */
async function backUp(world, directory) {
  const { backups } = world.random.pick(world.hosts).engine;
  const writing = write(world, 20);
  const { position, files } = await backups.open({ isDone: () => false });
  await writing;
  await writeFiles(directory, files, ({ path }, start) => backups.read(position, path, start));
  return nodesOf(files).map((node) => ({ node, directory: join(directory, node), isDisposable: true }));
}

/** Checks that the result agrees with itself, and returns its documents and what its history says that they are. */
async function merge(sources, directory) {
  const report = await rebuild({ sources, directory, clusterId: '0'.repeat(16), node: 'n1', pause: async () => {} });
  const { store, state, history, time } = new Replica('n1', directory, undefined, undefined);
  onTestFinished(() => store.close());
  const { space, indexes } = state.catalog.get(NAMESPACE);
  const rowsOf = (table, of) => table.scan(of, { span: EVERYTHING, reverse: false, rowsMax: 1000 }, time).rows;
  const rows = rowsOf(store.documents, space);
  const entries = rows.flatMap(({ key, value }) =>
    indexes[0].definition.keysOf(Doc.read(value)).keys.map((each) => each + key),
  );
  expect(store.holdings.isWhole(space, time)).toBe(true);
  expect(rowsOf(store.entries, indexes[0].space).map(({ key }) => key)).toEqual(entries.sort());
  const bytes = rows.reduce((total, { value }) => total + value.length, 0);
  expect(state.ranges.totals(space)).toEqual({ documents: rows.length, bytes });

  const replayed = new Map();
  const selection = { namespace: NAMESPACE, wantsImages: false, operationsOf: () => ~0 };
  for (let position = endOf(state.head.historyFloor); position.time < time; ) {
    const { events, through } = history.read(position, selection);
    for (const { documentKey, fullDocument } of events.map((event) => deserialize(bodyOf(event).toBytes()))) {
      if (documentKey) replayed.set(documentKey._id, fullDocument);
    }
    position = through;
  }
  const documents = new Map(rows.map(({ value }) => deserialize(value)).map((document) => [document._id, document]));
  const isDamaged = (id) => report.ranges.some(({ min, max }) => !(id < min.get('_id')) && !(id >= max.get('_id')));
  for (const [id, document] of replayed) if (!isDamaged(id)) expect(documents.get(id)).toEqual(document);
  if (!report.history) expect([...documents.keys()].filter((id) => !replayed.has(id))).toEqual([]);
  return report;
}

test.for(SEEDS)('a backup is whole, and survivors are wrong only where they say so: seed %i', async (seed) => {
  const world = new World(seed, scratchDirectory(), undefined);
  const { hosts, directory, scheduler, random } = world;
  onTestFinished(() => {
    for (const host of hosts) host.crash();
    rmSync(directory, { recursive: true });
  });
  const play = async () => {
    for (const [at, host] of hosts.entries()) host.start(at === 0);
    await world.until(() => hosts.every(({ dispatcher }) => dispatcher));
    await world.control({ kind: 'configure', settings: { replicas: random.between(1, 2), rangeBytesMax: 2000 } });
    await send(world, hosts[0], { createIndexes: 'things', indexes: [{ key: { tags: 1 }, name: 'tags' }] });
    await write(world, 60);
    return backUp(world, join(directory, 'backup'));
  };
  const backup = await scheduler.run(Promise.race([play(), world.failure]));
  // Each is left at its own last checkpoint.
  for (const host of hosts) host.crash();

  expect(await merge(backup, join(directory, 'restored'))).toMatchObject({ ranges: [], history: undefined });
  const survivors = hosts.filter((_, at) => at === 0 || random.chance(0.7));
  const sources = survivors.map(({ id }) => ({ node: id, directory: join(directory, id), isDisposable: false }));
  await merge(sources, join(directory, 'recovered'));
});
