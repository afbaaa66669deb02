import assert from 'node:assert';
import { BSON, UUID } from 'bson';
import { Random } from '../../src/cli/verify/random.js';
import { collectionOf, databaseOf } from '../../src/engine/base/namespace.js';
import { Snapshot } from '../../src/engine/execution/reads/snapshot.js';
import { duplicatesIn } from '../../src/engine/execution/schema/duplicates.js';
import { checkIndexes } from '../simulation/indexes.js';
import { conversation, DATABASE } from './definitions.js';
import { mutateValue } from './mutations.js';
import { checkWellFormed, Subject } from './subject.js';

const CLIENTS_MAX = 3;
const OPEN_STREAMS_MAX = 4;
const CASES_PER_RESTART = 40;
/** A mutation can make a command that is slow by right, such as one with a huge `$range`. */
const TIME_LIMIT_MS = 2000;

/** Nearly valid: one of its values is swapped, dropped or renamed. It stays the same command in the same session. */
function mutated(dice, command) {
  const { lsid, txnNumber, autocommit, startTransaction, $db, ...rest } = command;
  const [[name, argument], ...options] = Object.entries(rest);
  const changed = options.length > 0 ? mutateValue(dice, Object.fromEntries(options)) : {};
  return { [name]: argument, ...changed, lsid, txnNumber, autocommit, startTransaction, $db };
}

/** Sends valid and nearly valid commands, a few at once, with streams waiting and with crashes in between. */
export const fuzzRequests = (dice, eachCase) =>
  Subject.survive(async (subject) => {
    const random = new Random(dice.below(2 ** 31));
    let streams = [];

    function generate() {
      const clients = Array.from({ length: 1 + dice.below(CLIENTS_MAX) }, () =>
        conversation(random, { id: new UUID(dice.bytes(16)) })
          .map((command) => (dice.oneIn(5) ? mutated(dice, command) : command))
          .map((command) => ({ ...command, maxTimeMS: TIME_LIMIT_MS, $db: command.$db ?? DATABASE })),
      );
      return Buffer.from(BSON.serialize({ clients }));
    }

    async function send(command) {
      const reply = await subject.ask(command);
      checkWellFormed(reply.toBytes());
      return reply;
    }

    async function converse(commands) {
      for (const command of commands) {
        const cursor = (await send(command)).get('cursor');
        if (!cursor?.get('postBatchResumeToken')) continue;
        const getMore = { getMore: cursor.get('id'), collection: collectionOf(cursor.get('ns')), $db: DATABASE };
        streams = [getMore, ...streams].slice(0, OPEN_STREAMS_MAX);
      }
    }

    await eachCase(generate, async (input) => {
      const { clients } = BSON.deserialize(input, { promoteValues: false, bsonRegExp: true });
      await Promise.all([...streams.map((getMore) => send({ ...getMore, maxTimeMS: 5 })), ...clients.map(converse)]);
      subject.checkSound();
      if (!dice.oneIn(CASES_PER_RESTART)) return;
      await checkSameAfterRestart(subject, dice.oneIn(2));
      streams = [];
    });
    await checkSameAfterRestart(subject, false);
    // Expiry goes on in the background, and would change the contents that are compared last.
    for (const { namespace } of subject.engine.core.state.catalog.indexed()) {
      await subject.run({ dropIndexes: collectionOf(namespace), index: '*', $db: databaseOf(namespace) });
    }
  });

async function checkSameAfterRestart(subject, savesFirst) {
  await checkInvariants(subject);
  const before = definitionsIn(subject);
  if (savesFirst) await subject.engine.core.checkpoint();
  await subject.restart();
  assert.deepEqual(definitionsIn(subject), before);
  await checkInvariants(subject);
}

/** Leaves out the indexes and the temporary collections of commands that ran out of time, which the node clears away. */
const definitionsIn = ({ engine }) =>
  engine.core.state.catalog
    .list()
    .filter(({ namespace }) => !namespace.includes('.tmp.'))
    .map(({ namespace, options, indexes }) => {
      const specs = indexes.filter(({ builder }) => !builder).map(({ spec }) => spec);
      return [namespace, ...[options, ...specs].map((each) => each.toBytes().toString('hex'))];
    });

async function checkInvariants(subject) {
  const { core } = subject.engine;
  await checkIndexes({ id: core.nodeId, engine: subject.engine, dispatcher: subject.dispatcher });
  const snapshot = new Snapshot(core);
  for (const collection of core.state.catalog.indexed()) {
    for (const index of collection.indexes.filter(({ definition, builder }) => definition.unique && !builder)) {
      const { done } = await duplicatesIn(snapshot, collection, index, { async pause() {} }).next();
      assert(done, `${collection.namespace} has a duplicate in ${index.definition.name}`);
    }
  }
}
