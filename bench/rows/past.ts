import { EJSON, serialize } from 'bson';
import { EventCounter } from '../harness/event-counter.js';
import { median, percent, unrecorded } from '../harness/meter.js';
import { BUILD, outputOf, scratchDirectory } from '../harness/programs.js';
import type { Scope } from '../harness/scope.js';
import { encodeCommand } from '../protocols/mongo-messages.js';
import { keyValue } from '../stores/keys.js';
import type { MongoTable } from '../stores/mongo-store.js';
import { CUSTOMERS, ORDERS } from '../stores/orders.js';
import { TINY_SHAPE } from '../stores/shapes.js';
import { BATCH_CLIENTS, connectMany, insertSpan, Load, READ_STRIDE } from './load.js';
import { timeOrigins } from './origin-cost.js';
import { startOwnNode } from './own-node.js';
import { type Row, requireSingleNode, type Setting } from './row.js';
import { insertRate } from './throughput.js';

const DOCUMENTS = 1_000_000;
const HISTORY_EVENTS = 10_000_000;
/** The sampled documents are updated after each such part of the history. */
const HISTORY_PARTS = 10;
const SAMPLED_DOCUMENTS = 15;
const PATIENCE_MS = 30 * 60_000;

const OWN_ROW = { alone: true, once: true, patienceMs: PATIENCE_MS } as const;

/** A whole number of orders for each customer. */
const countOf = ({ scaled }: Setting): number => CUSTOMERS * scaled(DOCUMENTS / CUSTOMERS);

function load(scope: Scope, table: MongoTable, firstId: number, endId: number): Promise<void> {
  return scope.within(async (brief) =>
    insertSpan(await connectMany(brief, table, BATCH_CLIENTS), firstId, endId, table.shape.batchSize),
  );
}

type Reader = Awaited<ReturnType<MongoTable['prepareCursor']>>;

const liveQueries: Row = {
  ...OWN_ROW,
  name: 'live-queries',
  figures: [
    { key: 'find', label: 'Finding each of 1,000 tenants in an indexed million', unit: 'ms' },
    { key: 'open', label: 'Opening a live query for each', unit: 'ms' },
    { key: 'cost', label: 'Opening a live query, against its find', unit: '%' },
    { key: 'share', label: 'Share of the update rate that 1,000 live queries leave', unit: '%' },
    { key: 'delay', label: 'From an update to its live query at that rate, median', unit: 'ms' },
  ],
  async measure(setting) {
    const { scope, meter, scaled } = setting;
    const { table } = await startOwnNode(setting, { images: true });
    const [count, tenants] = [countOf(setting), scaled(CUSTOMERS)];
    const each = count / CUSTOMERS;
    await load(scope, table, 0, count);
    await table.indexCustomers();

    const { db, collection } = table.namespace;
    const findAll = async (readers: Reader[]) => {
      for (const [customerId, { connection }] of readers.entries()) {
        const find = { find: collection, filter: { customerId }, batchSize: each + 1, $db: db };
        const reply = await connection.send(encodeCommand(find));
        if (reply.child('cursor').measureDocuments('firstBatch').count !== each) throw reply.unexpected();
      }
    };
    const openAll = async (readers: Reader[]) => {
      for (const [customerId, { cursor }] of readers.entries()) {
        const pipeline = [{ $changeStream: {} }, { $tesela: { live: { customerId } } }];
        // The matches, and `endOfSnapshot`.
        for (let left = each + 1 - (await cursor.open(pipeline, each + 1)).count; left > 0; )
          left -= (await cursor.next()).count;
      }
    };

    // Each order is of the customer `id % CUSTOMERS`, so every update reaches one live query, if there is one.
    let revision = 0;
    const clients = await connectMany(scope, table);
    const updaters = (onSending?: (customerId: number) => void) =>
      clients.map((client) => () => {
        const drawn = (++revision * READ_STRIDE) % count;
        // A smaller `--scale` follows fewer customers.
        const id = drawn - (drawn % CUSTOMERS) + (drawn % tenants);
        onSending?.(id % CUSTOMERS);
        return client.update(id, revision);
      });
    const plainRate = () => new Load(updaters()).rate(meter.aside(1));

    const before = await plainRate();
    const { findMs, openMs, rate, delayMs } = await scope.within(async (brief) => {
      const readers = await Promise.all(Array.from({ length: tenants }, () => table.prepareCursor(brief)));
      await findAll(readers);
      const findMs = await unrecorded(() => findAll(readers));
      const openMs = await meter.time(() => openAll(readers));

      const events = new EventCounter();
      let expected = 0;
      const unseen = readers.map((): number[] => []);
      const delaysMs: number[] = [];
      const noteSending = (customerId: number) => {
        if (unseen[customerId]?.push(performance.now())) expected++;
      };
      const follow = async ({ cursor }: Reader, customerId: number) => {
        for (;;) {
          const { count } = await cursor.next();
          for (const sentMs of unseen[customerId]?.splice(0, count) ?? []) delaysMs.push(performance.now() - sentMs);
          events.add(count);
        }
      };
      void Promise.all(readers.map(follow)).catch((error) => events.fail(error));
      const rate = await new Load(updaters(noteSending), () => events.reach(expected)).rate(meter);
      return { findMs, openMs, rate, delayMs: median(delaysMs) };
    });
    // Against the rates on either side, which cancels drift.
    const share = percent(rate, (before + (await plainRate())) / 2);
    return [findMs, openMs, percent(openMs, findMs), share, delayMs];
  },
};

const documentHistory: Row = {
  ...OWN_ROW,
  name: 'document-history',
  figures: [
    { key: 'stream', label: "One document's events among ten million", unit: 'ms' },
    { key: 'cli', label: 'The same through tesela history, with its start-up', unit: 'ms' },
  ],
  async measure(setting) {
    const { scope, meter, scaled } = setting;
    // Small inserts are the quickest way to so many events, and each is about as long as an update's.
    const { node, table } = await startOwnNode(setting, { shape: TINY_SHAPE });
    const partSize = SAMPLED_DOCUMENTS + scaled(HISTORY_EVENTS / HISTORY_PARTS);
    const resumeAfter = { _data: await table.bookmark(scope) };
    const ids = Array.from({ length: SAMPLED_DOCUMENTS }, (_, at) => at * Math.floor(partSize / SAMPLED_DOCUMENTS));
    const client = await table.connect(scope);
    // Each has a change at the very end, so its stream has to search all of history.
    for (let part = 1; part <= HISTORY_PARTS; part++) {
      await load(scope, table, (part - 1) * partSize, part * partSize);
      for (const id of ids) await client.update(id, part);
    }
    const eventCount = 1 + HISTORY_PARTS;

    const samples: number[] = [];
    for (const id of ids) {
      const { cursor } = await table.prepareCursor(scope);
      const pipeline = [
        { $changeStream: { resumeAfter } },
        { $match: { 'documentKey._id': keyValue(table.shape.key, id) } },
      ];
      const read = async () => {
        for (let left = eventCount - (await cursor.open(pipeline)).count; left > 0; )
          left -= (await cursor.next()).count;
      };
      samples.push(await meter.time(read));
    }
    const key = EJSON.stringify(keyValue(table.shape.key, ids[1] as number));
    const cliMs = await unrecorded(async () => {
      const lines = await outputOf(process.execPath, [
        BUILD.executable,
        'history',
        table.name,
        `--id=${key}`,
        `--uri=${node.uri}`,
      ]);
      if (lines.trim().split('\n').length !== eventCount) throw new Error(`tesela history printed ${lines}`);
    });
    return [median(samples), cliMs];
  },
};

const origins: Row = {
  alone: true,
  name: 'origins',
  figures: [{ label: "Share of a single insert's time that its origin takes", unit: '%' }],
  async measure(setting) {
    requireSingleNode(setting);
    const insertMs = 1000 / (await insertRate(setting));
    return [percent(await timeOrigins(Buffer.from(serialize({ _id: 1, ...ORDERS[0] })), setting.meter), insertMs)];
  },
};

const INCREMENTS = [0, 1 / 100, 1 / 10];

const secondBackup: Row = {
  ...OWN_ROW,
  name: 'second-backup',
  figures: [
    { key: 'first', label: 'A first backup of 1,000,000 documents', unit: 'ms' },
    { key: 'none', label: 'A later backup, with nothing new', unit: 'ms' },
    { key: 'some', label: 'A later backup, with 10,000 new documents', unit: 'ms' },
    { key: 'many', label: 'A later backup, with 100,000 new documents', unit: 'ms' },
  ],
  async measure(setting) {
    const { scope, meter } = setting;
    const { node, table } = await startOwnNode(setting);
    const args = [BUILD.executable, 'backup', scratchDirectory(scope), `--uri=${node.uri}`];
    const timesMs: number[] = [];
    let count = 0;
    for (const share of [1, ...INCREMENTS]) {
      const endId = count + Math.round(share * countOf(setting));
      await load(scope, table, count, endId);
      count = endId;
      timesMs.push(await meter.time(() => outputOf(process.execPath, args)));
    }
    return timesMs;
  },
};

export const PAST_ROWS: readonly Row[] = [liveQueries, documentHistory, origins, secondBackup];
