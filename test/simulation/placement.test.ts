import { Long, UUID } from 'bson';
import { expect, test } from 'vitest';
import { EVERYTHING } from '../../src/engine/base/bson/key.js';
import { drain } from '../../src/engine/services/placement/drain.js';
import { plan } from '../../src/engine/services/placement/plan.js';
import { send } from './clients/link.js';
import { checkReplicas, isSettled } from './replicas.js';
import { inWorld } from './world/run.js';

// Placement takes minutes to play out, so these run real engines on the simulation's clock, in calm weather.

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const order = (_id) => ({ _id, code: `c${(_id * 7919) % 1000}`, kind: _id % 10, text: 'x'.repeat(200) });
const RANGE_BYTES = 8000;

/** Starts the first `started` nodes of the layout, and hands over what a test needs to drive them. */
const inCluster = ({ started = undefined, settings = {}, ...layout }, play) =>
  inWorld({ seed: 1, deadlineMs: 3_600_000 * 3, layout }, async (world) => {
    const { hosts, scheduler } = world;
    const start = async (...some) => {
      for (const host of some) host.start(host === hosts[0]);
      await world.until(() => some.every(({ dispatcher }) => dispatcher));
    };
    const attempt = (command, host = hosts[0]) => send(world, host, command, 60_000);
    const run = async (command, host = hosts[0]) => {
      const reply = await attempt(command, host);
      expect(reply, reply.errmsg).toMatchObject({ ok: 1 });
      return reply;
    };
    const configure = (changes) => {
      Object.assign(world.settings, changes);
      return world.control({ kind: 'configure', settings: changes });
    };
    const state = () => hosts.find(({ dispatcher }) => dispatcher).engine.core.state;
    /** Until the balancer has had nothing to do for longer than it leaves anything alone. */
    const settle = async () => {
      for (let quiet = 0; quiet < 12; await scheduler.sleep(1000)) {
        quiet = plan(state()).length === 0 && isSettled(world) ? quiet + 1 : 0;
      }
    };
    const checkDisks = async () => {
      const isCurrent = ({ engine }) =>
        !engine || engine.core.state.head.applied.position === world.journal.entries.length;
      await world.until(() => hosts.every(isCurrent), 7);
      checkReplicas(world);
    };
    const fill = async (count, insert = 'orders') => {
      for (let at = 0; at < count; at += 20) await run({ insert, documents: times(20, (more) => order(at + more)) });
    };
    const find = async (query, host) =>
      (await run({ find: 'orders', batchSize: 10_000, ...query }, host)).cursor.firstBatch;
    const open = (resumeAfter, host) =>
      attempt(
        { aggregate: 'orders', pipeline: [{ $changeStream: { resumeAfter } }], cursor: { batchSize: 10_000 } },
        host,
      );
    const replay = async (token, count, host) => {
      let { cursor } = await open(token, host);
      const events = [...cursor.firstBatch];
      while (events.length < count) {
        ({ cursor } = await run({ getMore: cursor.id, collection: 'orders' }, host));
        events.push(...cursor.nextBatch);
      }
      return events.map(({ documentKey }) => documentKey._id);
    };
    await start(...hosts.slice(0, started));
    await configure({ replicas: 3, rangeBytesMax: RANGE_BYTES, repairAfterSeconds: 30, ...settings });
    const origin = (await open(undefined)).cursor.postBatchResumeToken;
    await play({
      checkDisks,
      hosts,
      scheduler,
      start,
      attempt,
      run,
      configure,
      state,
      settle,
      fill,
      find,
      open,
      replay,
      origin,
    });
  });

const bytesOn = ({ engine }) => {
  const { store, history } = engine.core.replica;
  const documents = store.holdings
    .spaces()
    .reduce((sum, space) => sum + store.documents.measure(space, EVERYTHING).bytes, 0);
  return { documents, history: history.archive.files.bytes('events') };
};

test('growing from three nodes to five leaves each three fifths, and replacing all loses nothing', () =>
  inCluster(
    { size: 8, started: 3 },
    async ({ checkDisks, hosts, start, settle, fill, find, replay, origin, state }) => {
      await fill(1000);
      await settle();
      const whole = bytesOn(hosts[0]);
      await start(hosts[3], hosts[4]);
      await settle();
      for (const host of hosts.slice(0, 5)) {
        expect(bytesOn(host).documents / whole.documents).toBeCloseTo(0.6, 1);
        expect(bytesOn(host).history / whole.history).toBeCloseTo(0.6, 1);
      }
      const leads = hosts.slice(0, 5).map(({ id }) => state().ranges.countLedBy(id));
      expect(Math.max(...leads) - Math.min(...leads)).toBeLessThanOrEqual(2);

      await start(...hosts.slice(5));
      const last = hosts[7];
      for (const host of hosts.slice(0, 5)) {
        await drain(last.engine.core, host.id);
        host.crash();
        await last.engine.membership.remove(host.id);
      }
      await settle();
      await checkDisks();
      expect(await find({}, last)).toEqual(times(1000, order));
      expect(await replay(origin, 1000, last)).toEqual(times(1000, (_id) => _id));
    },
  ));

test('replicas spread over zones as nodes arrive, so that losing a zone loses nothing', () =>
  inCluster(
    { size: 6, started: 1 },
    async ({ checkDisks, hosts, start, settle, fill, find, replay, origin, state }) => {
      const zonesOfReplicas = () =>
        [state().ranges, state().segments]
          .flatMap(({ placements }) => placements.groups())
          .map(({ nodes }) =>
            nodes
              .map((node) => state().members.get(node).zone)
              .sort()
              .join(''),
          );
      for (const [at, host] of hosts.entries()) host.zone = 'aaabbc'[at];
      hosts[0].crash();
      await start(...hosts.slice(0, 3));
      await fill(300);
      await settle();
      expect(new Set(zonesOfReplicas())).toEqual(new Set(['aaa']));

      await start(...hosts.slice(3));
      await settle();
      expect(new Set(zonesOfReplicas())).toEqual(new Set(['abc']));
      await fill(300, 'later');
      // A range that is moving has a fourth replica for a while.
      for (const zones of zonesOfReplicas()) expect(zones).toMatch(/^a+b+c+$/);
      await settle();
      expect(new Set(zonesOfReplicas())).toEqual(new Set(['abc']));
      await checkDisks();

      for (const host of hosts.slice(0, 3)) host.loseDisk();
      expect(await find({}, hosts[5])).toEqual(times(300, order));
      expect(await replay(origin, 300, hosts[5])).toEqual(times(300, (_id) => _id));
    },
  ));

test('two nodes of three are not drained at once, which would leave new history to a disk that may be gone', () =>
  inCluster({ size: 3 }, async ({ hosts, start, fill, replay, origin }) => {
    const { core } = hosts[0].engine;
    hosts[2].loseDisk();
    const first = drain(core, 'n1');
    await expect(drain(core, 'n2')).rejects.toThrow(/n1 is still draining/);
    await fill(100);
    await start(hosts[2]);
    await first;
    expect(await replay(origin, 100, hosts[2])).toEqual(times(100, (_id) => _id));
  }));

test('a node that holds nothing gives the answers of one that holds all', () =>
  inCluster({ size: 5, gatewayAt: 4, settings: { replicas: 1 } }, async (cluster) => {
    const { hosts, run, attempt, settle, fill, find, replay, origin, scheduler } = cluster;
    const gateway = hosts[4];
    await run({ create: 'log', capped: true, size: 1e6, max: 150 });
    await Promise.all([fill(400), fill(200, 'log')]);
    const indexes = [
      { key: { code: 1 }, name: 'code', unique: true },
      { key: { kind: 1, tags: -1 }, name: 'kind' },
    ];
    await run({ createIndexes: 'orders', indexes }, gateway);
    await settle();
    expect(bytesOn(gateway)).toEqual({ documents: 0, history: 0 });
    expect(hosts.slice(0, 4).map((host) => bytesOn(host).documents)).not.toContain(0);

    const all = times(400, order);
    const byCode = all.toSorted((a, b) => (a.code < b.code ? 1 : -1));
    expect(await find({ sort: { _id: -1 } }, gateway)).toEqual(all.toReversed());
    expect(await find({ sort: { code: -1 }, skip: 3, limit: 50 }, gateway)).toEqual(byCode.slice(3, 53));
    expect(await find({ filter: { $expr: { $eq: ['$kind', '$$k'] } }, let: { k: 3 }, limit: 7 }, gateway)).toEqual(
      all.filter(({ kind }) => kind === 3).slice(0, 7),
    );
    const collation = { locale: 'en', strength: 2 };
    expect(await find({ filter: { code: 'C919' }, collation }, gateway)).toEqual([order(1)]);
    const log = (await run({ find: 'log', batchSize: 1000 }, gateway)).cursor.firstBatch;
    expect(log.map(({ _id }) => _id)).toEqual(times(150, (at) => 50 + at));
    expect(await replay(origin, 400, gateway)).toEqual(all.map(({ _id }) => _id));

    const twin = await run({ insert: 'orders', documents: [{ _id: -1, code: order(399).code }] }, gateway);
    expect(twin.writeErrors).toMatchObject([{ code: 11000 }]);
    // Every node must learn that the index now holds an array, or it would intersect these two bounds.
    await run({ update: 'orders', updates: [{ q: { _id: 5 }, u: { $set: { tags: [1, 9] } } }] });
    expect(await find({ filter: { kind: 5, tags: { $gt: 8, $lt: 2 } }, hint: 'kind' }, gateway)).toMatchObject([
      { _id: 5 },
    ]);

    // Transactions that outlast what every node remembers of recent writes.
    const begin = async (_id) => {
      const id = { lsid: { id: new UUID() }, txnNumber: Long.ONE, autocommit: false };
      await run({ find: 'orders', filter: { _id }, ...id, startTransaction: true }, gateway);
      return (code) =>
        attempt({ update: 'orders', updates: [{ q: { _id }, u: { $set: { code } } }], ...id }, gateway).then((reply) =>
          reply.ok
            ? scheduler.sleep(21_000).then(() => attempt({ commitTransaction: 1, ...id, $db: 'admin' }, gateway))
            : reply,
        );
    };
    const [untouched, overtaken, forestalled] = [await begin(10), await begin(390), await begin(200)];
    await run({ update: 'orders', updates: [{ q: { _id: 390 }, u: { $set: { code: 'taken' } } }] });
    await scheduler.sleep(21_000);
    expect(await overtaken('other')).toMatchObject({ codeName: 'WriteConflict' });
    expect(await forestalled('taken')).toMatchObject({ codeName: 'WriteConflict' });
    expect(await untouched('free')).toMatchObject({ ok: 1 });
  }));

test('what no running node holds fails by name and skips nothing, and its last copy cannot be removed', () =>
  inCluster({ size: 3, settings: { replicas: 1 } }, async (cluster) => {
    const { hosts, scheduler, start, attempt, settle, fill, find, open, replay, origin } = cluster;
    await fill(400);
    await settle();
    // Empties the live tail, which could otherwise answer for the missing segments.
    for (const host of hosts) await host.stop();
    await start(hosts[0], hosts[1]);
    await scheduler.sleep(40_000);

    const refusal = { codeName: 'HostUnreachable', errmsg: expect.stringMatching(/no node that holds it \(n3\)/) };
    expect(await attempt({ find: 'orders', batchSize: 1000 })).toMatchObject(refusal);
    const seen = [];
    let reply = await open(origin);
    for (; reply.ok; reply = await attempt({ getMore: reply.cursor.id, collection: 'orders' })) {
      seen.push(...(reply.cursor.firstBatch ?? reply.cursor.nextBatch).map(({ documentKey }) => documentKey._id));
    }
    expect(reply).toMatchObject({ ...refusal, errorLabels: ['ResumableChangeStreamError'] });
    expect(seen).toEqual(times(seen.length, (_id) => _id));
    await expect(drain(hosts[0].engine.core, 'n3')).rejects.toThrow(/Removing n3 could lose data/);
    await expect(hosts[0].engine.membership.remove('n3')).rejects.toThrow(/only copy/);

    await start(hosts[2]);
    expect(await find({})).toHaveLength(400);
    expect(await replay(origin, 400)).toHaveLength(400);
  }));

test('a dead node’s replicas are made again, but not while the balancer is off', () =>
  inCluster({ size: 4 }, async ({ checkDisks, hosts, scheduler, configure, settle, fill, state }) => {
    await fill(300);
    await settle();
    const held = () => state().ranges.placements.countOn('n4') + state().segments.placements.countOn('n4');
    const before = held();
    hosts[3].crash();
    await scheduler.sleep(20_000);
    expect(held()).toBe(before);
    await configure({ balances: false });
    await scheduler.sleep(60_000);
    expect(held()).toBe(before);
    await configure({ balances: true });
    await settle();
    expect([before > 0, held()]).toEqual([true, 0]);
    await checkDisks();
  }));

test('ranges split as they grow, merge when small and cold, and then stay as they are', () =>
  inCluster({ size: 4 }, async ({ scheduler, run, settle, fill, state }) => {
    const ranges = async () => (await run({ teselaRanges: 'sim.orders', $db: 'admin' })).ranges;
    await fill(600);
    await settle();
    expect(Math.max(...(await ranges()).map(({ bytes }) => bytes))).toBeLessThanOrEqual(RANGE_BYTES);
    expect((await ranges()).length).toBeGreaterThan(15);

    await run({ split: 'sim.orders', middle: { _id: 1000 }, $db: 'admin' });
    await run({ delete: 'orders', deletes: [{ q: { _id: { $gte: 3 } }, limit: 0 }] });
    await settle();
    expect(await ranges()).toMatchObject([{ documents: 3, max: 1000 }, { documents: 0 }]);
    const { version } = state().ranges.placements;
    await scheduler.sleep(120_000);
    expect(state().ranges.placements.version).toBe(version);
  }));

test.each([
  ['is spread over its keys', (turn) => (turn * 7919) % 400, true],
  ['is on one document', () => 7, false],
])('a small range whose load %s', (_, keyAt, splits) =>
  inCluster({ size: 1, settings: { rangeBytesMax: 1e9 } }, async ({ scheduler, run, fill, state }) => {
    await fill(400);
    let turn = 0;
    const untilMs = scheduler.nowMs + 13_000;
    const statement = () => ({ q: { _id: keyAt(turn++) }, u: { $inc: { kind: 1 } } });
    const write = async () => {
      while (scheduler.nowMs < untilMs)
        await Promise.all([run({ update: 'orders', updates: times(10, statement) }), scheduler.sleep(200)]);
    };
    await Promise.all(times(40, write));
    expect(turn).toBeGreaterThan(13_000);
    expect(state().ranges.size > 1).toBe(splits);
  }),
);
