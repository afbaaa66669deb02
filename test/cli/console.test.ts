import { stripVTControlCharacters } from 'node:util';
import { MongoClient } from 'mongodb';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { alignedLines } from '../../src/cli/output/layout.js';
import { shareLines } from '../../src/cli/top/panels.js';
import { sparkline } from '../../src/cli/top/summary.js';
import { TestNode } from '../support/node.js';
import { eventsIn, User } from './run.js';

const HOSTILE = 'a"b\\c\nfake 1\x1b]0;title\x07\x9b2J';
const OBEYED = ['\x1b]', '\x07', '\x9b', '\nfake'];

let node: TestNode;
let client: MongoClient;

beforeAll(async () => {
  node = await TestNode.start(['--metrics-port', '0']);
  client = new MongoClient(node.uri);
  const hostile = client.db('shop').collection(HOSTILE);
  const stream = hostile.watch([{ $tesela: { consumer: 'indexer' } }], { maxAwaitTimeMS: 1 });
  await stream.tryNext();
  await client.withSession((session) =>
    session.withTransaction(() => hostile.insertMany([{ _id: 1 }, { _id: 2 }, { _id: 3 }], { session })),
  );
  await stream.next();
  for (let key = 0; key < 20; key++) {
    await client.db('admin').command({ split: `shop.${HOSTILE}`, middle: { _id: `${key}${HOSTILE}` } });
  }
});
afterAll(() => {
  // With its node gone, the driver takes a minute to give up on its stream and its transaction.
  client.close().catch(() => {});
  return node.dispose();
});

describe('top', () => {
  test("fits the screen, keeps users' names text, scrolls and quits", async () => {
    const top = new User(node.uri).inTerminal('top');
    await top.says('q quits', 'stdout');
    for (const part of ['healthy', 'Commits', '1 node', /1 to \d+ of 21 ranges/, 'fake 1\\u001b', 'indexer'])
      expect(top.stdout).toMatch(part);
    // Until the terminal is raw, keys wait for the end of their line.
    const press = (key, text) =>
      expect.poll(() => top.stdout.includes(text) || !top.process.stdin.write(key), { interval: 1000 }).toBe(true);
    await press('r', 'Esc all');
    await press('\x1b[6~', 'to 21 of 21 ranges');
    top.process.stdin.write('q');
    const { code, stdout } = await top.ended;

    expect(code).toBe(0);
    expect(stdout.lastIndexOf('\x1b[?1049l')).toBeGreaterThan(stdout.lastIndexOf('q quits'));
    for (const sequence of OBEYED) expect(stdout).not.toContain(sequence);
    const lines = stripVTControlCharacters(stdout).split(/[\r\n]/);
    expect(lines.filter((line) => line.length > 100)).toEqual([]);
  });

  test('gives a pipe a line at each interval, and ends when its reader does', async () => {
    const { code, stdout } = await new User(node.uri).shell('tesela top --interval 100ms | head -2').ended;
    const reading = { health: 'healthy', ranges: 21, slowestStreams: [{ scope: `shop.${HOSTILE}`, events: 3 }] };
    expect(code).toBe(0);
    expect(eventsIn(stdout)).toMatchObject([reading, reading]);
  });

  test('a sparkline tells nothing from a trickle, and tables share the lines', () => {
    expect(sparkline([900, 0, 1, 50, 100], 4)).toBe('·▁▄█');
    expect(sparkline([0, 0], 3)).toBe(' ··');
    expect(shareLines([1, 50, 20], 12)).toEqual([1, 5, 6]);
  });

  test('a wide character counts as two columns, and an accent as none', () => {
    const names = ['注文', 'cafe\u0301', '🚚', '注文履歴の控え'];
    expect(alignedLines(names, { name: (name) => name, n: () => 1 }, 11)).toEqual([
      'NAME      N',
      '注文      1',
      'cafe\u0301      1',
      '🚚        1',
      '注文履…   1',
    ]);
  });
});

test('status on a terminal shows the same once', async () => {
  const { code, stdout } = await new User(node.uri).inTerminal('status').ended;
  expect(code).toBe(0);
  expect(stdout).toMatch(/healthy.*Events.*1 to 10 of 21 ranges.*1 stream.*1 consumer/s);
  for (const sequence of OBEYED) expect(stdout).not.toContain(sequence);
});

test('metrics count what happened, with names as text, and readiness ends when the drain begins', async () => {
  const { origin } = new URL(/"url":"(.*?)"/.exec(node.log)[1]);
  const text = await (await fetch(`${origin}/metrics`)).text();
  const label = '"shop.a\\"b\\\\c%0Afake 1%1B]0;title%07%C2%9B2J"';
  expect(new URL(origin).hostname).toBe('127.0.0.1');
  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      'tesela_ready 1',
      // The collection's creation is an event too.
      'tesela_events_total 4',
      'tesela_events_sent_total 3',
      'tesela_nodes{state="live"} 1',
      'tesela_ranges_led 21',
      `tesela_collection_documents{namespace=${label}} 3`,
      expect.stringContaining(`tesela_stream_lag_seconds{scope=${label}} `),
      expect.stringContaining('tesela_consumer_headroom_seconds{name="indexer"} '),
      expect.stringMatching(/^process_resident_memory_bytes \d+/),
    ]),
  );
  expect((await fetch(`${origin}/other`)).status).toBe(404);
  expect((await fetch(`${origin}/ready`)).status).toBe(200);

  // An open transaction keeps the node draining.
  const session = client.startSession();
  session.startTransaction();
  await client.db('shop').collection(HOSTILE).insertOne({}, { session });
  node.process.kill('SIGTERM');
  await expect.poll(async () => (await fetch(`${origin}/ready`)).text()).toContain('shutting down');
  expect((await fetch(`${origin}/ready`)).status).toBe(503);
  await node.stop('SIGKILL');
});
