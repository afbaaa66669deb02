import type { Document } from 'mongodb';
import { anyNumber, fill, numbers, type StallLoad, times } from './stall-loads.js';

// Single requests that are each about as large as a limit allows.

const finding = (
  name: string,
  label: string,
  filterOf: (scaled: (count: number) => number) => Document,
): StallLoad => ({
  name,
  label,
  async prepare({ items, scaled }) {
    await items.createIndex({ rank: -1 });
    await fill(items, 20, (rank) => ({ rank, part: rank, place: [10, 40] }));
    const filter = filterOf(scaled);
    return () => items.find(filter).toArray();
  },
});

/** A wavy ring of some 500 km across. */
function border(vertexCount: number): Document {
  const ring = times(vertexCount, (at) => {
    const angle = (2 * Math.PI * at) / vertexCount;
    const radius = 3 + 0.1 * Math.sin(200 * angle);
    return [10 + radius * Math.cos(angle), 40 + radius * Math.sin(angle)];
  });
  return { type: 'Polygon', coordinates: [[...ring, ring[0]]] };
}

export const LIMIT_LOADS: readonly StallLoad[] = [
  finding('limit-list', 'a list of a million values on a descending index', (scaled) => ({
    rank: { $in: times(scaled(1_000_000), anyNumber) },
  })),
  finding('limit-filter', 'a filter of 99,000 parts', (scaled) => ({
    $or: times(scaled(33_000), (rank) => ({ rank, part: rank })),
  })),
  {
    name: 'limit-shape',
    label: 'indexing, finding and searching within a shape of 110,000 vertices',
    async prepare({ items, scaled }) {
      const place = border(scaled(110_000));
      const point = { type: 'Point', coordinates: [10, 40] };
      await items.createIndex({ place: '2dsphere' });
      await items.insertOne({ place: point });
      return async () => {
        await items.countDocuments({ place: { $geoWithin: { $geometry: place } } });
        await items.insertOne({ place });
        await items.countDocuments({ place: { $geoIntersects: { $geometry: point } } });
      };
    },
  },
  {
    name: 'limit-keys',
    label: 'a document with 250,000 keys, 10,000 unique ones and a collated string of 500,000 characters',
    async prepare({ items, scaled }) {
      await items.createIndexes([
        { key: { tags: 1 } },
        { key: { codes: 1 }, unique: true },
        { key: { text: 1 }, collation: { locale: 'fr' } },
      ]);
      const text = 'Crème brûlée à la menthe '.repeat(scaled(20_000));
      const document = { tags: numbers(scaled(250_000)), codes: numbers(scaled(10_000)), text };
      return async () => {
        await items.insertOne(document);
        await items.deleteOne({});
      };
    },
  },
  {
    name: 'limit-array',
    label: 'four updates of an array of a million numbers',
    async prepare({ items, scaled }) {
      await items.insertOne({ values: numbers(scaled(1_000_000)) });
      const updates: Document[] = [
        { $push: { values: -1 } },
        { $inc: { 'values.$[]': 1 } },
        { $pull: { values: { $lt: 100 } } },
        { $push: { values: { $each: [0], $sort: -1 } } },
      ];
      return async () => {
        for (const update of updates) await items.updateOne({}, update);
      };
    },
  },
];
