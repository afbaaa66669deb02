// Makes data/collation.tables from an installed ICU: node scripts/collation/make-tables.js PREFIX
// It needs a C++ compiler, and ICU's headers and libraries under PREFIX.
//
// Index keys are made from these tables, so they are a stored format. Other tables need a new version of the store,
// with a migration that rebuilds the collated indexes.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { brotliCompressSync } from 'node:zlib';
import { Packr } from 'msgpackr';

const ROOT = join(import.meta.dirname, '../..');

async function extract(prefix) {
  const program = join(ROOT, '.cache/extract-collation');
  const library = [`-I${prefix}/include`, `-L${prefix}/lib`, `-Wl,-rpath,${prefix}/lib`, '-licui18n', '-licuuc'];
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  execFileSync('c++', ['-std=c++17', join(import.meta.dirname, 'extract.cpp'), ...library, '-o', program]);
  const child = spawn(program, { stdio: ['ignore', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  const found = { release: [], character: [], locale: [], table: [] };
  for await (const line of createInterface(child.stdout)) {
    const { kind, ...fact } = JSON.parse(line);
    if (kind === 'mapping') found.table.at(-1).mappings.push(fact);
    else found[kind].push(kind === 'table' ? { ...fact, mappings: [] } : fact);
  }
  if ((await closed)[0] !== 0) throw new Error('ICU reported an error.');
  return found;
}

/** Reads the fourth level of an ICU sort key, in which one byte stands for a run of common weights. */
function quaternariesIn(key) {
  const level = Buffer.from(key).toString('latin1').split('\x01')[3];
  return [...Buffer.from(level, 'latin1')].flatMap((byte) => {
    if (byte > 0xfc) return [byte - 0xfc];
    return new Array(1 + Math.min(byte - 0x1c, 0xfc - byte)).fill(0);
  });
}

/** The layout is described in src/engine/base/collation/mappings.ts. */
function recordOf({ prefix, text, elements, key }) {
  const weights = [...elements];
  const quaternaries = quaternariesIn(key);
  for (let at = weights.length - 1; at > 0; at -= 2) {
    if (weights[at] !== 0) weights[at] += (quaternaries.pop() ?? 0) << 6;
  }
  return [prefix.length, text.length, ...prefix, ...text, weights.length, ...weights];
}

/** The records of a table, by the character at which they are looked up. */
function recordsByCharacter({ mappings }) {
  const records = new Map();
  for (const mapping of mappings) {
    records.set(mapping.text[0], [...(records.get(mapping.text[0]) ?? []), ...recordOf(mapping)]);
  }
  return records;
}

/** A language puts its own script first by adding to the first byte of the primary weights in some ranges. */
function reorderingOf({ mappings }) {
  const samples = mappings
    .filter(({ prefix, elements }) => prefix.length === 0 && elements[0] !== 0)
    .map(({ elements: [primary], key }) => ({ from: primary, shift: key[0] - (primary >>> 24) }))
    .sort((a, b) => a.from - b.from);
  return samples.filter(({ shift }, at) => shift !== (samples[at - 1]?.shift ?? 0));
}

function packTables(tables) {
  const root = recordsByCharacter(tables[0]);
  return tables.map((table) => {
    const { name, mappings: _, ...settings } = table;
    const words = [...recordsByCharacter(table)]
      .filter(([character, records]) => name === 'root' || String(records) !== String(root.get(character)))
      .flatMap(([, records]) => records);
    const mappings = brotliCompressSync(Uint32Array.from(words));
    return [name, { ...settings, reordering: reorderingOf(table), mappings }];
  });
}

function packCharacters(characters) {
  const isHangul = (codePoint) => codePoint >= 0xac00 && codePoint <= 0xd7a3;
  const classes = new Map(characters.map(({ codePoint, combiningClass }) => [codePoint, combiningClass]));
  return {
    combiningClasses: characters
      .map(({ codePoint, decomposition }) => [codePoint, classes.get(decomposition[0] ?? codePoint)])
      .filter(([, combiningClass]) => combiningClass > 0),
    decompositions: characters
      .filter(({ codePoint, decomposition }) => decomposition.length > 0 && !isHangul(codePoint))
      .map(({ codePoint, decomposition }) => [codePoint, decomposition]),
    digits: characters.filter(({ digit }) => digit >= 0).map(({ codePoint, digit }) => [codePoint, digit]),
  };
}

/** Leaves out each locale that has the table of the shorter name that it falls back to. */
function packLocales(locales) {
  const all = new Map(locales.map(({ name, table }) => [name, table]));
  return [...all].filter(([name, table]) => {
    const parent = name.replace(/_[^_@]+(?=@|$)/, '');
    return parent === name || all.get(parent) !== table;
  });
}

const { release, character, locale, table } = await extract(process.argv[2] ?? '/usr');
const contents = {
  ...release[0],
  locales: packLocales(locale),
  tables: packTables(table),
  ...packCharacters(character),
};
writeFileSync(join(ROOT, 'data/collation.tables'), new Packr({ useRecords: false }).pack(contents));
console.log(`${contents.tables.length} tables from ICU ${contents.icu}, for Unicode ${contents.unicode}`);
