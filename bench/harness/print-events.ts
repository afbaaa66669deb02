// What a user would write in place of `tesela watch`: print-events.js URI DATABASE COLLECTION TOKEN
import { BSON, MongoClient } from 'mongodb';

const [uri = '', database, collection = '', token] = process.argv.slice(2);
const changes = new MongoClient(uri)
  .db(database)
  .collection(collection)
  .watch([], { resumeAfter: { _data: token } });

for await (const event of changes) process.stdout.write(`${BSON.EJSON.stringify(event)}\n`);
