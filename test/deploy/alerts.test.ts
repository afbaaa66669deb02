import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { obtainProgram } from '../../scripts/debian.js';
import { ownNode } from '../node/harness.js';

const RULES = 'deploy/prometheus/alerts.yml';

let promtool;

beforeAll(() => {
  promtool = obtainProgram('promtool', 'prometheus');
});

function expectToPass(args, input) {
  const { status, stdout, stderr } = spawnSync(promtool, args, { input, encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
}

test('promtool accepts the rules, and each fires when it should', () => {
  const cases = 'test/deploy/alerts.yml';
  expectToPass(['check', 'rules', RULES]);
  expectToPass(['test', 'rules', cases]);
  for (const name of readFileSync(RULES, 'utf8').match(/(?<=alert: )\w+/g)) {
    expect(readFileSync(cases, 'utf8')).toContain(`"${name}"`);
  }
});

test('promtool accepts the metrics, and the rules and the manual know them by their names', async () => {
  const node = await ownNode().start(['--metrics-port', '0', '--cluster', '--tls']);
  const client = await node.connect({ tlsInsecure: true });
  await client.db('shop').collection('orders').insertOne({});
  const text = await (await fetch(/"url":"(.*?)"/.exec(node.log)[1])).text();
  const own = text.split('\n').filter((line) => /^(# \w+ )?tesela_/.test(line));
  const names = text.match(/(?<=^# TYPE )tesela_\w+/gm);

  expectToPass(['check', 'metrics'], `${own.join('\n')}\n`);
  const used = readFileSync(RULES, 'utf8').match(/tesela_\w+/g);
  expect(names).toEqual(expect.arrayContaining(used.map((name) => name.replace(/_bucket$/, ''))));
  const manual = readFileSync('docs/guides/monitoring.md', 'utf8');
  expect(names.filter((name) => !new RegExp(`\`${name.slice('tesela_'.length)}[\`{]`).test(manual))).toEqual([]);
});
