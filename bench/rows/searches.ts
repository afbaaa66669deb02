import { type Document, MongoClient } from 'mongodb';
import { MongoConnection } from '../protocols/mongo-connection.js';
import { DURABLE } from '../stores/mongo-client.js';
import { cycle } from '../stores/orders.js';
import { Load, READ_STRIDE } from './load.js';
import { mongoStoreOf, type Row, type Setting } from './row.js';

// Searches that should read a few documents however many there are. Both rows share one table of a million.

const DOCUMENTS = 1_000_000;
const BATCH_DOCUMENTS = 5000;
const CLIENTS = 16;
/** How many documents have each rare word, and how many of the nearest are asked for. */
const MATCHES = 10;

const COMMON_WORDS = ['glazed tiles', 'kitchen floor', 'marble mosaic', 'garden wall', 'painted ceiling'];

/** Spreads the points evenly over a country-sized box, by the additive recurrence of the plastic number. */
const positionOf = (id: number) => [-9 + 12 * ((id * 0.7548776662) % 1), 36 + 8 * ((id * 0.569840291) % 1)];

async function load(setting: Setting) {
  const store = mongoStoreOf(setting);
  const { namespace } = await store.createTable(setting.targetScope);
  const words = setting.scaled(DOCUMENTS / MATCHES);
  const client = await MongoClient.connect(store.uri, { writeConcern: DURABLE });
  setting.scope.defer(() => client.close());
  const places = client.db(namespace.db).collection<{ _id: number }>(namespace.collection);
  await places.createIndexes([{ key: { name: 'text' } }, { key: { at: '2dsphere' } }]);
  const place = (_id: number) => ({
    _id,
    name: `${cycle(COMMON_WORDS, _id)} lot${_id % words}`,
    at: { type: 'Point', coordinates: positionOf(_id) },
  });
  for (let first = 0; first < words * MATCHES; first += BATCH_DOCUMENTS) {
    const length = Math.min(BATCH_DOCUMENTS, words * MATCHES - first);
    await places.insertMany(Array.from({ length }, (_, at) => place(first + at)));
  }
  return { namespace, words };
}

const searchRow = (name: string, label: string, queryOf: (choice: number) => Document): Row => ({
  name,
  figures: [{ label: `${label}, ${DOCUMENTS.toLocaleString('en-US')} documents`, unit: 'queries/s' }],
  once: true,
  patienceMs: 10 * 60_000,
  async measure(setting) {
    const { endpoints } = mongoStoreOf(setting);
    const { namespace, words } = await setting.targetScope.share('places', () => load(setting));
    const connections = await Promise.all(
      Array.from({ length: CLIENTS }, (_, at) => MongoConnection.open(setting.scope, cycle(endpoints, at))),
    );
    const searcher = (connection: MongoConnection) => async (turn: number) => {
      const query = queryOf((turn * READ_STRIDE) % words);
      const { cursor } = await connection.command({ find: namespace.collection, ...query, $db: namespace.db });
      if (cursor.firstBatch.length !== MATCHES) throw new Error(`found ${cursor.firstBatch.length} of ${MATCHES}`);
    };
    return [await new Load(connections.map(searcher)).rate(setting.meter)];
  },
});

export const SEARCH_ROWS: readonly Row[] = [
  searchRow('rare-word', 'A rare word', (choice) => ({ filter: { $text: { $search: `lot${choice}` } } })),
  searchRow('nearest', `The nearest ${MATCHES} points`, (choice) => ({
    filter: { at: { $near: { $geometry: { type: 'Point', coordinates: positionOf(choice + 0.5) } } } },
    limit: MATCHES,
  })),
];
