import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';

const ROOT = join(import.meta.dirname, '../..');
const TINY = ['--seconds=0.02', '--scale=0.002'];

const run = (command, ...args) => promisify(execFile)(command, args, { cwd: ROOT });
const bench = (...flags) => run(process.execPath, '.cache/build/bench/main.js', ...flags);

beforeAll(() => run('npx', 'tsc', '--project', 'bench'));

test('every row that the benchmarks page lists for one node yields a figure', async () => {
  const [section] = /^## Rows$.*?^## /ms.exec(readFileSync(join(ROOT, 'docs/benchmarks.md'), 'utf8'));
  const documented = section.match(/^\| `[^|]*/gm).flatMap((cell) => cell.match(/[\w-]+/g));

  const { lines } = JSON.parse((await bench('--targets=tesela', '--json', ...TINY)).stdout);

  expect(new Set(lines.map(({ row }) => row))).toEqual(new Set(documented));
  for (const { row, results } of lines) expect(results.tesela.value, row).toBeGreaterThan(0);
});

test.for([
  [['--only=inserts'], '--only does not know "inserts"'],
  [['--seconds=0'], '--seconds takes a number above 0'],
  [['--soak=10m'], '--soak needs --nodes 3'],
  [['--nodes=3', '--soak=10'], '--soak takes a duration'],
  [['--profile=out'], '--profile needs the target tesela and one row'],
])('the flags %j are refused', async ([flags, message]) => {
  await expect(bench(...flags)).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
