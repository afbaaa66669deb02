import assert from 'node:assert';
import { Duplex } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { readProfile } from '../../src/daemon/cluster/joining/application.js';
import { answerCalls } from '../../src/daemon/peers/calls.js';
import { MESSAGE_BYTES_MAX } from '../../src/daemon/peers/channel.js';
import { createNodeIssuer } from '../../src/daemon/tls/certificates.js';
import { EVERYTHING, encodeKey } from '../../src/engine/base/bson/key.js';
import { encode } from '../../src/engine/base/codec.js';
import { SAMPLE } from './commands.js';
import { mutateBytes, mutateValue } from './mutations.js';
import { Subject, toDoc } from './subject.js';

const SESSION = '1'.repeat(32);
const APPLICATION = JSON.stringify({
  applicant: 'a',
  peerAddress: 'h:1',
  etcd: { clientUrl: 'https://h:2', peerUrl: 'https://h:3' },
  certificates: [(await createNodeIssuer()).cert],
  keyGeneration: 1,
});
const ODD_VALUES = [
  undefined,
  null,
  true,
  0,
  -1,
  0.5,
  Number.NaN,
  2 ** 53,
  1n,
  '',
  'x',
  '.',
  [],
  {},
  Buffer.of(1),
  toDoc({}),
];

function requests(txnNumber, time, space) {
  const scan = { span: EVERYTHING, reverse: false, rowsMax: 10 };
  const held = { space, time, index: space + 1, owners: [EVERYTHING] };
  const write = (statement) => [
    'write',
    [[{ namespace: 'fuzz.c', statements: [statement], ordered: true, id: { session: SESSION, txnNumber } }, 1000]],
  ];
  const filter = toDoc({ n: { $gte: 1 } });
  return [
    write({ kind: 'insert', document: toDoc(SAMPLE) }),
    write({
      kind: 'update',
      filter,
      multi: false,
      update: toDoc({ $set: { s: 'new', at: [txnNumber] } }),
      upsert: true,
    }),
    write({
      kind: 'delete',
      filter,
      multi: true,
      sort: toDoc({ n: 1 }),
      returns: { image: 'before', projection: toDoc({ s: 1 }) },
    }),
    ['tryLock', { owner: `${SESSION}/1`, gateway: 'n2', keys: [1, 2], snapshot: time }],
    ['unlock', `${SESSION}/1`],
    ['lockInTurn', { owner: `${SESSION}/1`, gateway: 'n2', keys: [3] }],
    ['firstTaken', { keys: [1, 2], owner: `${SESSION}/2` }],
    ['appliedTime', 'n2'],
    ['listAttendees', null],
    ['refreshSessions', [SESSION]],
    ['stillOpen', [`${SESSION}/1`]],
    ['applied', time],
    ['ping', null],
    ['listStreams', null],
    ['listOperations', {}],
    ['collectWrites', '1/1'],
    ['killWrite', SESSION],
    ['wanted', [`${SESSION}/1`]],
    ['fetch', { space, time, ids: [encodeKey(1)] }],
    ['scan', { space, time, scan, where: { filter, variables: [['k', toDoc({ value: 1 })]], limit: 2 } }],
    ['scanIndex', { ...held, scan }],
    ['wasWritten', { ...held, keys: [encodeKey(1)], after: time }],
    ['holdsMore', { ...held, span: EVERYTHING, count: 1 }],
    ['chunk', { space, time, span: EVERYTHING }],
    ['nth', { space, time, span: EVERYTHING, offset: 1 }],
    ['page', { time, position: { time: time - 1, index: 0 }, wanted: [['fuzz.c', 0xffff]], wantsImages: true }],
    ['describeSegment', { time, segment: time }],
    ['segmentPiece', { segment: time, number: 1, part: 'events', start: 0 }],
    ['readState', { position: 1, start: 0 }],
    ['readForBackup', { id: 'b', path: 'store.sqlite', start: 0 }],
  ].map((call) => [1, ...call]);
}

function frame(body) {
  const header = Buffer.alloc(9);
  header.writeUInt32LE(body.length);
  return Buffer.concat([header, body]);
}

function damage(dice, request) {
  if (dice.oneIn(8)) return mutateBytes(dice, frame(encode(request)));
  return frame(dice.oneIn(2) ? mutateBytes(dice, encode(request)) : encode(mutateValue(dice, request, ODD_VALUES)));
}

/** Calls from a peer, which the node may refuse in any way but by halting or storing what it cannot read back. */
export const fuzzPeers = (dice, attempt) =>
  Subject.survive(async (subject) => {
    const { links, replica, state, writer } = subject.engine.core;
    await subject.run({ createIndexes: 'c', indexes: [{ key: { n: 1 }, name: 'n' }], $db: 'fuzz' });
    const { space } = state.catalog.get('fuzz.c');
    let txnNumber = 0;
    // A call that has been renamed would be fuzzed in vain.
    for (const request of requests(++txnNumber, replica.time, space)) {
      await links.service
        .answer(encode(request))
        .catch(({ message }) => assert.doesNotMatch(message, /does not answer/));
    }
    await attempt(
      () => damage(dice, dice.pick(requests(++txnNumber, replica.time, space))),
      async (bytes) => {
        const socket = Object.assign(new Duplex({ read() {}, write: (_, __, done) => done() }), {
          setNoDelay() {},
          setKeepAlive() {},
        });
        answerCalls(
          socket.on('error', () => {}),
          MESSAGE_BYTES_MAX,
          links.service.answer,
        );
        const cut = dice.below(bytes.length + 1);
        for (const piece of [bytes.subarray(0, cut), bytes.subarray(cut)]) socket.push(piece);
        // A call may rightly wait for a time that never comes, so its answer is not awaited.
        for (let turns = 0; turns < 4; turns++) await turn();
        socket.destroy();
        subject.checkSound();

        let application;
        try {
          application = readProfile(JSON.parse(mutateBytes(dice, APPLICATION).toString()));
        } catch {
          return;
        }
        assert.match(application.applicant + application.peerAddress, /^[!-~]+$/);
      },
    );
    for (let records = 0; records < 3; records++) await writer.control({ kind: 'configure', settings: {} });
  });
