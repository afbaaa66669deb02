import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { drawChart } from '../../bench/report/chart.js';
import { GROUPS, ROWS } from '../../bench/rows/all.js';

const ROOT = join(import.meta.dirname, '../..');
const TINY = ['--seconds=0.02', '--scale=0.002'];

const run = (command, ...args) => promisify(execFile)(command, args, { cwd: ROOT });
const bench = (...flags) => run(process.execPath, '.cache/build/bench/main.js', ...flags);

beforeAll(() => run('npx', 'tsc', '--project', 'bench'));

const benchJson = async (...flags) => JSON.parse((await bench('--json', ...TINY, ...flags)).stdout);
const namesOf = (rows) => rows.map(({ name }) => name);

test('the benchmarks page lists every row and every shape', () => {
  const page = readFileSync(join(ROOT, 'docs/internals/benchmarks.md'), 'utf8');
  const listedUnder = (title) =>
    new RegExp(`^## ${title}$.*?^## `, 'ms')
      .exec(page)[0]
      .match(/^\| `[^|]*|(?<=^- \*\*)`[^`]*/gm)
      .flatMap((cell) => cell.match(/[\w-]+/g));

  const shaped = listedUnder('Shapes').flatMap((shape) => namesOf(GROUPS[shape]));

  expect(new Set([...listedUnder('Rows'), ...shaped])).toEqual(new Set(namesOf(ROWS)));
});

test.for([
  'basics,replays,features,interfaces,queries',
  'crowds,neighbours,large,uuid',
  'start-up,ten-million',
  'three-nodes',
  'replicated',
  'past',
  'stall-range-streams,stall-commit,stall-pipeline',
])('every row of %s yields its figures', async (only) => {
  const { lines } = await benchJson('--targets=tesela', '--runs=1', `--only=${only}`);

  const rows = only.split(',').flatMap((name) => namesOf(GROUPS[name] ?? [{ name }]));
  expect(new Set(lines.map(({ row }) => row))).toEqual(new Set(rows));
  for (const { label, unit, results } of lines) {
    // Differences between two noisy readings may have either sign, and history may not be on disk yet.
    const floor = ['%', 'KB', 'MiB'].includes(unit) ? -Infinity : 0;
    expect(results.tesela.value, label).toBeGreaterThan(floor);
  }
});

test("targets take turns, and a ratio is the median of the runs' ratios", async () => {
  const { stdout, stderr } = await bench(
    '--json',
    ...TINY,
    '--targets=tesela,tesela-auth',
    '--runs=3',
    '--only=insert',
  );

  const turns = [1, 2, 3].flatMap((run) => [`run ${run} of 3, tesela`, `run ${run} of 3, tesela-auth`]);
  expect(stderr.match(/^run .*(?= insert:)/gm)).toEqual(turns);
  const { tesela, 'tesela-auth': peer } = JSON.parse(stdout).lines[0].results;
  const ratios = tesela.values.map((value, run) => value / peer.values[run]);
  expect(peer.ratio).toBe(ratios.toSorted((a, b) => a - b)[1]);
});

test('a goal is printed with its verdict, in a Markdown table', async () => {
  const { stdout } = await bench(...TINY, '--targets=tesela', '--runs=1', '--only=journal-bytes');

  expect(stdout).toMatch(/^\| Journal for a small update .*\| KiB +\| +[\d.]+ \| under 1,024: holds \|$/m);
});

test('the chart draws a loss as long as the same win, on the other side of 1', () => {
  const lines = [4, 0.25].map((ratio) => ({ label: 'a < b', results: { postgres: { status: 'measured', ratio } } }));

  const chart = drawChart({ lines });

  const [win, loss] = [...chart.matchAll(/<rect x="(\d+)" y="\d+" width="(\d+)" height="\d+" fill/g)].map(
    ([, x, width]) => ({ x: Number(x), width: Number(width) }),
  );
  expect(loss).toEqual({ x: win.x - win.width, width: win.width });
  expect(chart).not.toContain('a < b');
});

test.for([
  [['--only=inserts'], '--only does not know "inserts"'],
  [['--seconds=0'], '--seconds takes a number above 0'],
  [['--runs=1.5'], '--runs takes a whole number'],
  [['--all', '--only=insert'], '--all and --only cannot be used together'],
  [['--targets=tesela', '--chart=out.svg'], '--chart needs postgres'],
  [['--against=docs'], '--against takes a checkout of Tesela that has been built'],
  [['--targets=baseline'], 'the target baseline needs --against'],
  [['--soak=10m'], '--soak needs --nodes 3'],
  [['--nodes=3', '--soak=10'], '--soak takes a duration'],
  [['--profile=out'], '--profile needs the target tesela and one row'],
])('the flags %j are refused', async ([flags, message]) => {
  await expect(bench(...flags)).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
