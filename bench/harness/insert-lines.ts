// What a user would write in place of `tesela import`: insert-lines.js URI DATABASE COLLECTION FILE
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { BSON, type Document, MongoClient } from 'mongodb';

const BATCH_DOCUMENTS = 1000;

const [uri = '', database, name = '', path = ''] = process.argv.slice(2);
const client = new MongoClient(uri);
const collection = client.db(database).collection(name);

const batch: Document[] = [];
for await (const line of createInterface({ input: createReadStream(path) })) {
  if (batch.push(BSON.EJSON.parse(line)) === BATCH_DOCUMENTS) await collection.insertMany(batch.splice(0));
}
if (batch.length > 0) await collection.insertMany(batch);
await client.close();
