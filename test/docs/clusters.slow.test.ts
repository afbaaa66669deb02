import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventsIn, keysOf } from '../cli/run.js';
import { Reader } from './reader.js';

test('the tutorial goes as it says, from one node to three', async () => {
  const reader = await Reader.arrive();
  await reader.follow('tutorial.md');
  expect(keysOf(eventsIn(reader.read('archive.jsonl')))).toEqual([
    1,
    2,
    3,
    4,
    2,
    3,
    expect.anything(),
    expect.anything(),
    5,
  ]);
});

test('a cluster is set up, rotates its authority, and is recovered from one survivor', async () => {
  const reader = await Reader.arrive();
  // The three machines are three ports of this one.
  reader.replacements.push(
    ...[1, 2, 3].map((machine) => [`db${machine}:27017`, `127.0.0.1:${27016 + machine}`]),
    ['0.0.0.0', '127.0.0.1'],
    ['/var/lib/tesela', 'data'],
  );
  let others = [];
  await reader.follow('guides/cluster.md', {
    before: {
      '--seeds': ({ code }) => {
        const startOn = (port) => reader.type(`TESELA_PORT=${port} ${code.replace('/var/lib/tesela', port)}`);
        others = reader.ports.slice(1).map(startOn);
      },
      'TESELA_TLS_CA=': () =>
        copyFileSync(...['data/cluster/ca.crt', 'ca.crt'].map((name) => join(reader.user.home, name))),
    },
  });
  await reader.follow('guides/runbooks.md', {
    before: { 'tesela status': () => Promise.all(others.map((node) => node.interrupt())) },
  });
  expect(reader.read('new-ca.crt')).toMatch(/^-----BEGIN CERTIFICATE/);
});
