// Counts the events of each document, a few in each transaction, until it is killed. Prints a line at each commit.
import { MongoClient } from 'mongodb';

const client = await MongoClient.connect(process.argv[2], { serverSelectionTimeoutMS: 4000 });
const [items, counts] = [client.db('shop').collection('items'), client.db('totals').collection('counts')];

async function consume() {
  const stream = items.watch([{ $tesela: { consumer: 'counter' } }]);
  try {
    for (;;) {
      // Two readers cut their batches differently, so one may end further on than the other's.
      const events = [await stream.next()];
      for (let more = Math.floor(Math.random() * 100); more > 0 && stream.bufferedCount() > 0; more--) {
        events.push(await stream.next());
      }
      const increments = events.map(({ documentKey }) => ({
        updateOne: { filter: documentKey, update: { $inc: { n: 1 } }, upsert: true },
      }));
      await client.withSession((session) =>
        session.withTransaction(async () => {
          await counts.bulkWrite(increments, { session });
          await client.db('admin').command({ teselaAck: 'counter', token: events.at(-1)._id }, { session });
        }),
      );
      console.log('committed');
    }
  } finally {
    await stream.close();
  }
}

for (;;) await consume().catch((error) => console.error(error.message));
