import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../../src/cli/verify/random.js';
import { parseIndexSpec } from '../../../src/engine/query/indexes/definition.js';
import { languageNamed } from '../../../src/engine/query/text/languages.js';
import { STOP_WORDS } from '../../../src/engine/query/text/stop-words.js';
import { INSENSITIVE, Initials, Vocabulary } from '../../../src/engine/query/text/vocabulary.js';
import { toDoc } from '../../differential/answers.js';
import { Terrain } from '../../differential/generate/geometry.js';

// Stored keys come partly from libraries and from the runtime. If a digest here changes, indexes that users already have
// no longer agree with new writes: keep the old behaviour, or raise the format and rebuild them in a migration.

function digestOfKeys(spec, documents) {
  const index = parseIndexSpec(toDoc({ name: 'index', ...spec }), undefined);
  const keys = documents.map((document) => index.keysIfFit(toDoc(document)));
  expect(keys.filter(({ length }) => length > 0).length).toBeGreaterThan(documents.length / 2);
  return createHash('sha256').update(JSON.stringify(keys)).digest('hex').slice(0, 16);
}

test('the libraries that make keys are pinned', () => {
  const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

  expect([dependencies.s2js, dependencies['snowball-stemmers']]).toEqual(['1.44.0', '0.6.0']);
});

test('words have the keys that they have always had, in every language', () => {
  const endings = ['', ...'s es ing ly en ation mente ção ами ler nak ssa heid ului'.split(' ')];
  const documents = Object.entries(STOP_WORDS).flatMap(([language, words]) =>
    endings.map((ending) => ({ language, s: `${words} `.replace(/(?<=\S)\s/g, `${ending} `) })),
  );

  expect(digestOfKeys({ key: { s: 'text' } }, documents)).toMatchInlineSnapshot(`"7665aff544e9fa26"`);
});

test('so have characters, whichever Unicode the runtime knows', () => {
  const block = (_, high) =>
    Array.from({ length: 256 }, (_, low) => `a${String.fromCodePoint(high * 256 + low).toWellFormed()}b`).join(' ');
  const documents = Array.from({ length: 0x200 }, block).map((s) => ({ s }));

  expect(digestOfKeys({ key: { s: 'text' }, default_language: 'none' }, documents)).toMatchInlineSnapshot(
    `"bbd9cfc0f71f9fab"`,
  );
});

test('so has geometry', () => {
  const random = new Random(1);
  const documents = Array.from({ length: 1000 }, () => new Terrain(random)).map((terrain) => ({
    shape: terrain.geometry(),
    pair: terrain.position(),
  }));

  expect(digestOfKeys({ key: { shape: '2dsphere' } }, documents)).toMatchInlineSnapshot(`"7186eeb8ccbbe2dd"`);
  expect(digestOfKeys({ key: { pair: '2d' } }, documents)).toMatchInlineSnapshot(`"175c14803a3b096a"`);
});

test('a search may skip words by their first letter, since no stem has another', () => {
  const stemsOf = (text, name, sought = undefined) => [
    ...new Vocabulary(INSENSITIVE, 'keep', sought).count(text, languageNamed(name)).keys(),
  ];
  const lost = Object.entries(STOP_WORDS).flatMap(([name, words]) =>
    words.split(/\s+/).filter((word) => {
      const stems = stemsOf(word, name);
      return stemsOf(word, name, new Initials(stems)).join() !== stems.join();
    }),
  );

  expect(lost).toEqual([]);
});

test('the keys of a long text are made in many slices, and are those of its words', () => {
  const index = parseIndexSpec(toDoc({ name: 'index', key: { s: 'text' } }), undefined);
  const document = toDoc({ s: Array.from({ length: 20_000 }, (_, at) => `lot${at % 5000}`).join(' ') });

  expect(index.needsPreparing(document)).toBe(true);
  expect([...index.prepare(document)].length).toBeGreaterThan(50);
  expect(index.needsPreparing(document)).toBe(false);
  expect(index.keysOf(document).keys).toHaveLength(5000);
});
