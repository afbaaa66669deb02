import assert from 'node:assert';
import { Duplex } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { BSON } from 'bson';
import { Connection } from '../../src/daemon/wire/connection.js';
import { COMMANDS, SAMPLE } from './commands.js';
import { mutateBytes, mutateValue } from './mutations.js';
import { checkWellFormed, Subject } from './subject.js';

const [OP_QUERY, OP_MSG] = [2004, 2013];

const words = (...values) => Buffer.from(Int32Array.from(values).buffer);
const sized = (...parts) => Buffer.concat([words(4 + Buffer.concat(parts).length), ...parts]);

/** In one of the three forms that a command can take. */
function encode(dice, command) {
  if ('hello' in command && dice.oneIn(2)) {
    return sized(words(1, 0, OP_QUERY, 0), Buffer.from('admin.$cmd\0'), words(0, -1), BSON.serialize(command));
  }
  const { documents, ...rest } = command;
  const header = words(1, 0, OP_MSG, dice.oneIn(8) ? 2 : 0);
  if (!documents?.every?.((item) => item?.constructor === Object))
    return sized(header, Buffer.of(0), BSON.serialize(command));
  const sequence = sized(Buffer.from('documents\0'), ...documents.map((item) => BSON.serialize(item)));
  return sized(header, Buffer.of(0), BSON.serialize(rest), Buffer.of(1), sequence);
}

function damage(dice) {
  const command = dice.pick(COMMANDS);
  if (dice.oneIn(8)) return encode(dice, command);
  if (dice.oneIn(2)) return encode(dice, mutateValue(dice, command));
  const bytes = mutateBytes(dice, encode(dice, command));
  // Or hardly any would get past the framing.
  if (bytes.length >= 4 && !dice.oneIn(4)) bytes.writeInt32LE(bytes.length);
  return bytes;
}

/** Sends the bytes in pieces on a new connection, and returns the replies once the node has no more to do. */
async function exchange(dice, { dispatcher }, login, bytes) {
  const [replies, running] = [[], new Set()];
  const socket = new Duplex({ read() {}, write: (reply, _, done) => done(void replies.push(reply)) });
  const connection = new Connection(socket, '127.0.0.1', {
    refuse: (error) => dispatcher.refuse(error),
    isStranger: () => dispatcher.isStranger(connection),
    answer(command) {
      const answer = dispatcher.answer(command, connection).finally(() => running.delete(answer));
      running.add(answer);
      return answer;
    },
  });
  connection.login = login;
  for (let at = 0, end = 0; at < bytes.length; at = end) {
    end = at + 1 + dice.below(2 * bytes.length);
    socket.push(bytes.subarray(at, end));
  }
  do await Promise.all([...running, turn()]);
  while (running.size > 0);
  socket.destroy();
  return replies;
}

/** Messages from a stranger and from the owner of one database, who must leave the other as it was. */
export const fuzzWire = (dice, attempt) =>
  Subject.survive(async (subject) => {
    await subject.run({ insert: 'c', documents: [SAMPLE], $db: 'kept' });
    const roles = ['userAdmin', { role: 'dbOwner', db: 'fuzz' }];
    await subject.run({ createUser: 'fuzzer', pwd: 'secret', roles, $db: 'admin' });
    const { id, uuid } = subject.engine.core.state.accounts.user('admin.fuzzer');
    const kept = (await subject.contents()).get('kept.c');
    await attempt(
      () => damage(dice),
      async (bytes) => {
        const login = dice.oneIn(10) ? undefined : { id, uuid, digest: 'A'.repeat(43) };
        for (const reply of await exchange(dice, subject, login, bytes)) {
          assert.equal(reply.readInt32LE(0), reply.length);
          checkWellFormed(reply.subarray(reply.readInt32LE(12) === OP_MSG ? 21 : 36));
        }
        subject.checkSound();
      },
    );
    assert.deepEqual((await subject.contents()).get('kept.c'), kept);
  });
