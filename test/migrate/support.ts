import { BSON } from 'mongodb';
import { expect } from 'vitest';

const hexOf = (bytes) => Buffer.from(bytes).toString('hex');

/** All that a database holds, read with the driver alone, so that it can be held against `--compare`. */
export async function contentsOf(db, { withSchema = true } = {}) {
  const contents = {};
  for (const { name, type, options } of await db.listCollections().toArray()) {
    if (name.startsWith('system.')) continue;
    const isView = type === 'view';
    const documents = isView ? [] : (await db.collection(name).find({}, { raw: true }).toArray()).map(hexOf);
    if (!options.capped) documents.sort();
    if (!withSchema) {
      if (documents.length > 0) contents[name] = { documents };
      continue;
    }
    const indexes = isView ? [] : await db.collection(name).indexes();
    // Only Tesela says so when an index has the simple collation and its collection has another.
    for (const index of indexes) if (index.collation?.locale === 'simple') index.collation = undefined;
    contents[name] = { options, indexes: Object.fromEntries(indexes.map((index) => [index.name, index])), documents };
  }
  return contents;
}

/** Shows only what differs, since a diff of two whole databases could not be read. */
export async function expectSameContents(target, source, options) {
  const [ours, theirs] = [await contentsOf(source, options), await contentsOf(target, options)];
  expect(Object.keys(theirs).sort()).toEqual(Object.keys(ours).sort());
  for (const [name, { documents, ...schema }] of Object.entries(ours)) {
    const { documents: copies, ...copiedSchema } = theirs[name];
    expect(copiedSchema, name).toEqual(schema);
    const at = documents.findIndex((document, n) => document !== copies[n]);
    expect(copies[at], name).toBe(documents[at]);
    expect(copies.length, name).toBe(documents.length);
  }
}

/** Every type that an `_id` can have, which no one range of a query spans. */
export function mixedId(n) {
  const kinds = [
    () => n,
    () => new BSON.Double(n + 0.5),
    () => `id ${n}`,
    () => ({ z: n, a: 'x' }),
    () => new BSON.Binary(Buffer.from(String(n))),
    () => BSON.ObjectId.createFromTime(n),
    () => new Date(n),
  ];
  return kinds[n % kinds.length]();
}
