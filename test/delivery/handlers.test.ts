import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { keysOf, User } from '../cli/run.js';
import { sharedNode, times } from '../node/harness.js';
import { inTransaction } from '../streams/support.js';
import { ALL, hintIn, linesIn, Receiver } from './support.js';

const shared = sharedNode();

async function filled(count) {
  const items = shared.db.collection('items');
  await items.insertMany(times(count, (_id) => ({ _id })));
  return { items, user: new User(shared.node.uri), name: items.namespace };
}

describe('a command', () => {
  test('moves the position by exiting with 0, and the same line goes on from there', async () => {
    const { items, user, name } = await filled(5);
    const job = [name, ...ALL, '--batch', '2', '--exec', 'tee -a seen | grep -qv stop && test ! -e broken'];
    await user.events(...job);
    await items.insertOne({ _id: 5 });
    writeFileSync(join(user.home, 'broken'), '');
    const failed = await user.run('watch', ...job, '--retries', '2');
    expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('after 2 attempts: it exited with 1') });
    await user.shell('rm broken').ended;
    await user.events(...job);

    const seen = linesIn(user, 'seen');
    expect(keysOf(seen)).toEqual([0, 1, 2, 3, 4, 5, 5, 5]);
    expect(new Set(seen.map(({ eventId }) => eventId)).size).toBe(6);
  });

  test('has the event at fault set aside, but none for an outage or a timeout', async () => {
    const { user, name } = await filled(8);
    const handler = `cat > batch; echo >> runs
      case $(wc -l < runs) in 1) sleep 600;; 2|3) exit 75;; 4|5|6|7|8|9|10) exit 1;; esac
      ! grep -q '"documentKey":{"_id":5}' batch && cat batch >> seen`;
    await user.events(name, ...ALL, '--exec', handler, '--dead-letter', 'dead', '--retries', '1', '--timeout', '2s');
    expect(keysOf(linesIn(user, 'seen'))).toEqual([0, 1, 2, 3, 4, 6, 7]);
    expect(linesIn(user, 'dead')).toMatchObject([
      { documentKey: { _id: 5 }, deadLetter: { reason: 'it exited with 1' } },
    ]);
  });
});

describe('a webhook', () => {
  test('gets signed batches that end between transactions', async () => {
    const { items, user, name } = await filled(3);
    const documents = (...ids) => ids.map((_id) => ({ _id }));
    await inTransaction(shared.client, (session) => items.insertMany(documents(3, 4, 5), { session }));
    await inTransaction(shared.client, (session) => items.insertMany(documents(6, 7, 8, 9, 10), { session }));
    const secret = `whsec_${Buffer.from('a secret of some length').toString('base64')}`;
    writeFileSync(join(user.home, 'secret'), `\ufeff"${secret}"\r\n`);
    const receiver = await new Receiver().start();

    await user.events(name, ...ALL, '--to', receiver.url, '--secret-file', 'secret', '--batch', '4');
    const batches = receiver.requests.map(({ body, headers }) => keysOf(new Webhook(secret).verify(body, headers)));
    expect(batches).toEqual([[0, 1, 2], [3, 4, 5], [6, 7, 8, 9], [10]]);
  });

  test('gives different batches different ids, even if a pipeline makes their events look alike', async () => {
    const { user, name } = await filled(4);
    const receiver = await new Receiver().start();
    const pipeline = JSON.stringify([
      { $set: { eventId: { $arrayElemAt: [['same', 'same', 7, 7], '$documentKey._id'] } } },
    ]);
    await user.events(name, ...ALL, '--to', receiver.url, '--batch', '1', '--pipeline', pipeline);
    expect(new Set(receiver.requests.map(({ headers }) => headers['webhook-id'])).size).toBe(4);
  });

  test('is tried again after a silence, a redirect and Retry-After, and its URL is never shown', async () => {
    const { user, name } = await filled(2);
    const answers = [undefined, [307, { location: '/elsewhere' }], [429, { 'retry-after': '2' }], 204];
    const receiver = await new Receiver(() => answers.shift()).start();
    const url = `${receiver.url.replace('//', '//hook:hidden1@')}/hidden2?key=hidden3`;
    const watch = user.start('watch', name, '--from-oldest', '--to', url, '--timeout', '1s', '--dead-letter', 'dead');
    await watch.says('Delivering to');
    const { stderr } = await watch.stop();

    const { requests } = receiver;
    expect(stderr).toMatch(/no answer in 1s.*redirects are not followed.*429/s);
    expect(stderr).not.toContain('hidden');
    expect(requests.map(({ url }) => url)).toEqual(times(4, () => '/hidden2?key=hidden3'));
    expect(requests[0].headers.authorization).toBe(`Basic ${btoa('hook:hidden1')}`);
    expect(requests[3].atMs - requests[2].atMs).toBeGreaterThanOrEqual(1990);
    expect(new Set(requests.map(({ headers }) => headers['webhook-id'])).size).toBe(1);

    user.env.DESTINATION_URL = url;
    receiver.answer = () => 200;
    await shared.db.collection('items').insertOne({ _id: 2 });
    await user.shell(`${hintIn(stderr, 'Continue with')} --until now`).ended;
    expect(keysOf(receiver.accepted)).toEqual([0, 1, 2]);
  });

  test('gets halves of a batch that is too large for it, and a terminal shows the rate and the lag', async () => {
    const { user, name } = await filled(8);
    const receiver = await new Receiver(({ events }) => (events.length > 3 ? 413 : 200)).start();
    const watch = user.inTerminal('watch', name, '--from-oldest', '--to', receiver.url);
    await watch.says(/Delivered 8 events, [\d,]+\/s, lag \d/, 'stdout');
    expect(keysOf(receiver.accepted)).toEqual(times(8, (_id) => _id));
  });

  test('that answers 500 to everything is waited for, and one bad event is set aside', async () => {
    const { user, name } = await filled(4);
    const receiver = await new Receiver(({ events }) =>
      receiver.requests.length < 7 || keysOf(events).includes(2) ? 500 : 200,
    ).start();
    writeFileSync(join(user.home, 'url'), `${receiver.url}\n`);
    await user.events(name, ...ALL, '--to', '@url', '--dead-letter', 'dead', '--retries', '2');
    expect([keysOf(receiver.accepted), keysOf(linesIn(user, 'dead'))]).toEqual([[0, 1, 3], [2]]);
  });
});

test('two flags that exclude each other are named without their parsed values', async () => {
  const { stderr } = await new User(shared.node.uri).run('range', 'merge', 'shop.items', '--all', '--at', '{a: 1}');
  expect(stderr).toContain('--at cannot also be provided when using --all');
});

test.each([
  [['--to', 'http://example.com/hidden'], /only for loopback/],
  [['--to', 'postgres://app:hid/den@localhost/db'], /malformed/],
  [['--to', 'env:UNSET'], /UNSET is not set/],
  [['--exec', 'cat', '--output', 'file'], /--exec cannot also be provided/],
  [['--dead-letter', 'file'], /works only with --exec or --to/],
])('%j is bad usage', async (flags, message) => {
  const { code, stderr } = await new User(shared.node.uri).run('watch', 'shop', ...flags);
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  expect(stderr).not.toMatch(/hid/);
});
