import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { perSecond } from '../harness/meter.js';
import { BUILD, outputOf, scratchDirectory } from '../harness/programs.js';
import { BATCH_CLIENTS, connectMany, insertSpan } from './load.js';
import { startOwnNode } from './own-node.js';
import { type Row, type Setting, step } from './row.js';

const MIGRATED_DOCUMENTS = 1_000_000;
const IMPORTED_DOCUMENTS = 500_000;
const PATIENCE_MS = 300_000;

const INSERT_SCRIPT = fileURLToPath(new URL('../harness/insert-lines.js', import.meta.url));

/** Makes a Node.js program print its peak resident memory, in KiB, as its last line. */
const REPORT_MEMORY = `--import=data:text/javascript,process.on('exit', () => console.log(process.resourceUsage().maxRSS))`;

type OwnNode = Awaited<ReturnType<typeof startOwnNode>>;

/** A node of its own that is loaded as in `bulk-insert`, and the rate of that. */
async function startLoaded(setting: Setting, count: number): Promise<OwnNode & { bulkRate: number }> {
  const own = await startOwnNode(setting);
  const clients = await connectMany(setting.scope, own.table, BATCH_CLIENTS);
  const startedMs = performance.now();
  await insertSpan(clients, 0, count, own.table.shape.batchSize);
  return { ...own, bulkRate: perSecond(count, performance.now() - startedMs) };
}

/** Times a program, with its start-up, that must put this many documents in a new node's collection. */
function loadRate(
  setting: Setting,
  count: number,
  load: (target: OwnNode) => Promise<{ db: string; collection: string }>,
) {
  return step(setting, {}, async (inner) => {
    const target = await startOwnNode(inner);
    let loaded = target.table.namespace;
    const elapsedMs = await setting.meter.time(async () => {
      loaded = await load(target);
    });
    const { n } = await target.store.command({ count: loaded.collection }, loaded.db);
    if (Number(n) !== count) throw new Error(`${n} documents arrived, and not ${count}`);
    return perSecond(count, elapsedMs);
  });
}

const migrate: Row = {
  name: 'migrate',
  figures: [
    { key: 'rate', label: 'tesela migrate, 1,000,000 documents', unit: 'docs/s' },
    { key: 'share', label: 'tesela migrate, against a bulk insert', unit: '%' },
    { key: 'memory', label: 'tesela migrate, peak memory', unit: 'MiB' },
  ],
  alone: true,
  once: true,
  patienceMs: PATIENCE_MS,
  async measure(setting) {
    const count = setting.scaled(MIGRATED_DOCUMENTS);
    const { node, table, bulkRate } = await startLoaded(setting, count);
    let peakKiB = 0;
    const rate = await loadRate(setting, count, async (target) => {
      const line = ['migrate', '--from', node.uri, '--uri', target.node.uri, '--until', 'now'];
      const output = await outputOf(process.execPath, [REPORT_MEMORY, BUILD.executable, ...line]);
      peakKiB = Number(output.split('\n').at(-1));
      return table.namespace;
    });
    return [rate, (100 * rate) / bulkRate, peakKiB / 1024];
  },
};

/** Exports a table to a file of JSON lines, and gives the rate of that. */
async function exportTo(path: string, setting: Setting, count: number): Promise<number> {
  const { node, table } = await startLoaded(setting, count);
  const line = [process.execPath, BUILD.executable, 'find', table.name, '--uri', node.uri];
  const elapsedMs = await setting.meter.time(() => outputOf('sh', ['-c', '"$@" > "$0"', path, ...line]));
  return perSecond(count, elapsedMs);
}

const importLines: Row = {
  name: 'import',
  figures: [
    { key: 'find', label: 'tesela find into a file', unit: 'docs/s' },
    { key: 'rate', label: 'tesela import', unit: 'docs/s' },
    { key: 'script', label: 'A script with EJSON.parse and insertMany', unit: 'docs/s' },
    { key: 'share', label: 'tesela import, against that script', unit: '%' },
  ],
  alone: true,
  once: true,
  patienceMs: PATIENCE_MS,
  async measure(setting) {
    const count = setting.scaled(IMPORTED_DOCUMENTS);
    const path = join(scratchDirectory(setting.scope), 'orders.jsonl');
    const findRate = await step(setting, {}, (inner) => exportTo(path, inner, count));
    const rate = await loadRate(setting, count, async ({ node, table }) => {
      await outputOf(process.execPath, [BUILD.executable, 'import', table.name, path, '--uri', node.uri]);
      return table.namespace;
    });
    const scriptRate = await loadRate(setting, count, async ({ node, table: { namespace } }) => {
      await outputOf(process.execPath, [INSERT_SCRIPT, node.uri, namespace.db, namespace.collection, path]);
      return namespace;
    });
    return [findRate, rate, scriptRate, (100 * rate) / scriptRate];
  },
};

export const MOVING_IN_ROWS: readonly Row[] = [migrate, importLines];
