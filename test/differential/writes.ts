import type { Random } from '../../src/cli/verify/random.js';
import { Doc } from '../../src/engine/base/bson/document.js';
import { answerTo, mapDocuments, sortedFields } from './answers.js';
import { streamPipeline } from './generate/pipelines.js';
import { update } from './generate/updates.js';
import { document, number, value } from './generate/values.js';

const UPDATES = 150;
const STREAMS = 20;
const WATCHED_DOCUMENTS = 4;

const without = (doc: Doc, names) => Doc.of(doc.fields.filter(([name]) => !names.includes(name)));

/** The order of an event's own fields is no part of its meaning. That of the documents in it is compared. */
const plainEvent = (event: Doc) => sortedFields(without(event, ['_id', 'clusterTime', 'wallTime']));

/** Runs the writes on a new collection and drops it, which ends its streams. Returns a reader of those streams. */
async function record(db, name, options, write) {
  await db.createCollection(name, options);
  const { operationTime } = await db.command({ ping: 1 });
  const written = await write(db.collection(name));
  await db.collection(name).drop();
  async function watch(pipeline, streamOptions = {}) {
    const stages = [{ $changeStream: { ...streamOptions, startAtOperationTime: operationTime } }, ...pipeline];
    const answer = await answerTo(db, { aggregate: name, pipeline: stages, cursor: { batchSize: 1000 } });
    return mapDocuments(answer, (events) => events.map(plainEvent));
  }
  return { written, watch };
}

/** For each statement, the document that it leaves and the event that it makes. */
async function outcomesOf(db, documents, updates) {
  const { written, watch } = await record(db, 'updates', {}, async (collection) => {
    await collection.insertMany(documents);
    const { writeErrors = [] } = await db.command({ update: 'updates', updates, ordered: false }, db.bsonOptions);
    return { writeErrors, stored: (await answerTo(db, { find: 'updates', batchSize: 1000 })).documents };
  });
  const changes = await watch([
    { $match: { operationType: { $in: ['update', 'replace'] } } },
    { $unset: ['ns', 'fullDocument'] },
  ]);
  return updates.map((_, id) => {
    const failure = written.writeErrors.find(({ index }) => index === id);
    if (failure) return { code: failure.code, message: failure.errmsg };
    const event = changes.documents.find((each) => each.get('documentKey').get('_id') === id);
    return {
      documents: [
        written.stored.find((doc) => doc.get('_id') === id) ?? null,
        event ? without(event, ['documentKey']) : null,
      ],
    };
  });
}

/** Each case has a document of its own, so that one command carries them all. */
export async function compareUpdates({ subject, reference }, random: Random) {
  const updates = Array.from({ length: UPDATES }, (_, id) => update(random.fork(), id));
  const given = updates.map(({ upsert }, id) => (upsert && random.chance(0.8) ? [] : [document(random, id)]));
  const [ours, theirs] = await Promise.all(
    [subject, reference].map((db) => db && outcomesOf(db, given.flat(), updates)),
  );
  return updates.map((command, at) => ({
    kind: 'update',
    command,
    given: given[at],
    ours: ours[at],
    theirs: theirs?.[at],
  }));
}

export async function compareStreams({ subject, reference }, random: Random) {
  const given = Array.from({ length: WATCHED_DOCUMENTS }, (_, id) => document(random, id));
  const updates = [
    { q: { _id: 0 }, u: { $set: { n: number(random) } } },
    { q: { _id: 0 }, u: { $set: { a: value(random, 2) } } },
    { q: { _id: 1 }, u: { $unset: { b: 1 } } },
    { q: { _id: 2 }, u: document(random, 2) },
  ];
  const recordings = [subject, reference].filter(Boolean).map((db) =>
    record(db, 'events', { changeStreamPreAndPostImages: { enabled: true } }, async (collection) => {
      await collection.insertMany(given);
      await db.command({ update: 'events', updates });
      await collection.deleteOne({ _id: 3 });
    }),
  );
  const streams = await Promise.all(recordings);
  const cases = [];
  while (cases.length < STREAMS) {
    const pipeline = streamPipeline(random.fork());
    const options = {
      fullDocument: random.pick(['default', 'whenAvailable']),
      fullDocumentBeforeChange: random.pick(['off', 'whenAvailable']),
    };
    const [ours, theirs] = await Promise.all(streams.map(({ watch }) => watch(pipeline, options)));
    cases.push({ kind: 'stream', command: { pipeline, ...options }, given: [...given, ...updates], ours, theirs });
  }
  return cases;
}
