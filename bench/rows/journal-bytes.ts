import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { median } from '../harness/meter.js';
import { eventually } from '../harness/waiting.js';
import type { TeselaNode } from '../servers/tesela.js';
import { MEBIBYTE_SHAPE } from '../stores/shapes.js';
import { startOwnNode } from './own-node.js';
import { type Row, type Setting, step } from './row.js';

/** One update's count may take in a tick, or lose a file to trimming. The median of these does neither. */
const UPDATES = 9;

/** How far each file is written. Zeros lie ahead of the records, so its size does not say. */
function writtenBytes({ dataDir }: TeselaNode): Promise<Map<string, number>> {
  const directory = join(dataDir, 'journal');
  const lengthOf = (name: string) => readFileSync(join(directory, name)).findLastIndex((byte) => byte !== 0) + 1;
  // A file may be trimmed between the listing and the reading.
  return eventually(async () => new Map(readdirSync(directory).map((name) => [name, lengthOf(name)])));
}

async function updateKiB(setting: Setting, images: boolean): Promise<number> {
  const { node, table } = await startOwnNode(setting, { shape: MEBIBYTE_SHAPE, images });
  const client = await table.connect(setting.scope);
  await client.insert(0);
  const samples: number[] = [];
  while (samples.length < UPDATES) {
    const before = await writtenBytes(node);
    await client.update(0, samples.length + 1);
    const after = [...(await writtenBytes(node))];
    samples.push(after.reduce((sum, [name, bytes]) => sum + bytes - (before.get(name) ?? 0), 0));
  }
  return median(samples) / 1024;
}

export const journalBytes: Row = {
  name: 'journal-bytes',
  alone: true,
  once: true,
  figures: [
    { key: 'plain', label: 'Journal for a small update of a 1 MiB document', unit: 'KiB' },
    { key: 'images', label: 'Journal for that update where images are kept', unit: 'KiB' },
  ],
  measure: async (setting) => [
    await step(setting, {}, (brief) => updateKiB(brief, false)),
    await step(setting, {}, (brief) => updateKiB(brief, true)),
  ],
};
