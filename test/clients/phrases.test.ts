import { expect, test } from 'vitest';
import { failureOf, sharedNode, watchNow } from '../node/harness.js';

// Frameworks decide by these words of MongoDB's whether they can handle an error.

const shared = sharedNode();

const index = (options) => ({ createIndexes: 'c', indexes: [{ key: { at: 1 }, name: 'at_1', ...options }] });

test.for([
  [
    index({ expireAfterSeconds: 1 }),
    85,
    'An equivalent index already exists with the same name but different options.',
  ],
  [index({ expireAfterSeconds: 1, name: 'x' }), 85, 'already exists with a different name and options.'],
  [index({ name: 'x' }), 85, 'Index already exists with a different name: at_1'],
  [index({ unique: true }), 86, 'An existing index has the same name as the requested index.'],
  [{ dropIndexes: 'none', index: 'at_1' }, 26, 'ns not found'],
  [{ dropIndexes: 'c', index: 'gone' }, 27, 'index not found with name [gone]'],
  [{ dropIndexes: 'c', index: { gone: 1 } }, 27, "can't find index with key: { gone: 1 }"],
  [{ dropIndexes: 'c', index: '_id_' }, 72, 'cannot drop _id index'],
  [{ collMod: 'c', index: { name: 'gone', hidden: true } }, 27, 'cannot find index gone for ns'],
  [{ listIndexes: 'none' }, 26, 'ns does not exist'],
])('%j', async ([command, code, phrase]) => {
  await shared.db.command(index({}));
  expect(await failureOf(shared.db.command(command))).toMatchObject({ code, message: expect.stringContaining(phrase) });
});

test.for([
  ['fullDocument', 'a post-image for all update events, but the post-image was not found'],
  [
    'fullDocumentBeforeChange',
    'a pre-image for all update, delete and replace events, but the pre-image was not found',
  ],
])('a missing %s', async ([option, phrase]) => {
  const collection = shared.db.collection('c');
  await collection.insertOne({ _id: 1 });
  const stream = await watchNow(collection, [], { [option]: 'required' });
  await collection.updateOne({ _id: 1 }, { $set: { a: 1 } });

  await expect(stream.next()).rejects.toThrow(`configured to require ${phrase}`);
});
