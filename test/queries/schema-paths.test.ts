import { expect, test } from 'vitest';
import { failureOf, sharedNode } from '../node/harness.js';

// In `$jsonSchema`, a name with dots is a path. The answers are MongoDB 8.0's.

const shared = sharedNode();

const DOCUMENTS = [
  { _id: 1, 'a.b': 1 },
  { _id: 2, a: { b: 1 } },
  { _id: 3, a: { b: 's' } },
  { _id: 4, a: [{ b: 1 }, { b: 's' }] },
  { _id: 5, a: [{ c: 1 }] },
  { _id: 6, a: { b: [1] } },
];

test.for([
  [{ required: ['a.b'] }, [2, 3, 4, 6]],
  [{ required: ['a.0'] }, [4, 5]],
  [{ properties: { 'a.b': { bsonType: 'int' } } }, [1, 2, 4, 5]],
  [{ properties: { 'a.b': { bsonType: 'array' } } }, [1, 5, 6]],
  [{ properties: { 'a.b': {}, _id: {} }, additionalProperties: false }, [1]],
  [{ dependencies: { 'a.b': ['z'] } }, [1, 5]],
  [{ dependencies: { _id: ['a.b'] } }, [2, 3, 4, 6]],
])('%j', async ([$jsonSchema, ids]) => {
  await shared.db.collection('c').insertMany(DOCUMENTS);
  expect(await shared.db.collection('c').distinct('_id', { $jsonSchema })).toEqual(ids);
});

test('a validator names the paths that a document fails', async () => {
  const $jsonSchema = { required: ['x.y', 'home.town'], properties: { 'home.town': { bsonType: 'string' } } };
  const collection = await shared.db.createCollection('c', { validator: { $jsonSchema } });
  const { errInfo } = await failureOf(collection.insertOne({ home: { town: 5 } }));

  expect(errInfo.details.schemaRulesNotSatisfied).toMatchObject([
    { propertiesNotSatisfied: [{ propertyName: 'home.town', details: [{ consideredValue: 5 }] }] },
    { missingProperties: ['x.y'] },
  ]);
});
