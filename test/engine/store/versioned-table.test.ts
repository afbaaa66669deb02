import { rmSync } from 'node:fs';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { Doc } from '../../../src/engine/base/bson/document.js';
import { encodeKey, KEY_END } from '../../../src/engine/base/bson/key.js';
import { Store } from '../../../src/engine/storage/store/store.js';
import { scratchDirectory } from '../../support/node.js';

const store = new Store(scratchDirectory());
afterAll(() => {
  store.close();
  rmSync(store.directory, { recursive: true });
});

const IDS = ['a', 'a\x00', 'a\x01\x01', 'ab', 'b"\\', 'b\xff', '\x7f', '\x80', 7, 'z'.repeat(3000)];
const KEYS = IDS.map((id) => encodeKey(id));
const anyKey = fc.constantFrom(...KEYS);
const anySpan = fc
  .tuple(fc.constantFrom('', '', ...KEYS), fc.constantFrom(KEY_END, KEY_END, ...KEYS))
  .map(([from, to]) => ({ from, to }));
const anyCommit = fc.record({
  writes: fc.array(fc.record({ key: anyKey, deletes: fc.boolean() }), { maxLength: 5 }),
  // A read may meet rows in SQLite, rows that are being saved and rows that wait, all at once.
  advancesSaving: fc.boolean(),
});
const anyRead = fc.record({
  span: anySpan,
  reverse: fc.boolean(),
  rowsMax: fc.integer({ min: 1, max: 6 }),
  age: fc.nat(),
});

const textOf = (value) => (Buffer.isBuffer(value) ? Doc.read(value).get('text') : value);

let lastSpace = 0;
let time = 0;

/** What the storage thread has been handed, and has yet to write. */
let handed;

function advanceSaving() {
  for (const writes of handed ?? []) store.writer.write(writes);
  if (handed) store.endSaving();
  handed = handed ? undefined : store.beginSaving();
}

function scanAll(table, space, { span, reverse, rowsMax }, at) {
  const found = [];
  for (let left = span; left; ) {
    const { rows, rest } = table.scan(space, { span: left, reverse, rowsMax }, at);
    found.push(...rows.map(({ key, value }) => [key, textOf(value)]));
    left = rest;
  }
  return found;
}

test.each([
  ['documents', (key, text) => Doc.from({ _id: IDS[KEYS.indexOf(key)], text }).toBytes()],
  ['entries', (_, text) => text],
])('the table of %s reads, at every time in the window, what a copy taken then holds', (name, toValue) => {
  const table = store[name];
  const property = fc.property(
    fc.array(anyCommit, { minLength: 1, maxLength: 25 }),
    fc.nat(),
    fc.array(anyRead, { minLength: 8 }),
    (commits, forgotten, reads) => {
      const space = ++lastSpace;
      const copies = [{ time, contents: new Map() }];
      for (const { writes, advancesSaving } of commits) {
        const contents = new Map(copies.at(-1).contents);
        time++;
        for (const [at, { key, deletes }] of writes.entries()) {
          const text = `${time}.${at}`.repeat(at === 3 ? 1000 : 1);
          if (!deletes) table[contents.has(key) ? 'update' : 'insert'](space, key, toValue(key, text), time);
          else if (contents.has(key)) table.delete(space, key, time);
          if (deletes) contents.delete(key);
          else contents.set(key, text);
        }
        copies.push({ time, contents, written: writes.map(({ key }) => key) });
        if (advancesSaving) advanceSaving();
        // Other spaces' versions decide which way those of this one are searched.
        for (let count = time % 3 === 0 ? 70 : 0; count > 0; count--) table.delete(0, 'none', time);
      }
      const window = copies.slice(forgotten % copies.length);
      table.forgetBefore(window[0].time);
      while (store.writer[name].forgetSome(window[0].time) > 0);

      for (const read of reads) {
        const isInside = (key) => key >= read.span.from && key < read.span.to;
        const [copy, ...later] = window.slice(read.age % window.length);
        const keys = KEYS.filter((key) => copy.contents.has(key) && isInside(key)).sort();
        const rows = keys.map((key) => [key, copy.contents.get(key)]);
        expect(scanAll(table, space, read, copy.time)).toEqual(read.reverse ? rows.reverse() : rows);
        expect(KEYS.map((key) => textOf(table.get(space, key, copy.time)))).toEqual(
          KEYS.map((key) => copy.contents.get(key)),
        );
        expect(table.getMany(space, KEYS.toReversed(), copy.time).map(textOf)).toEqual(
          KEYS.toReversed().map((key) => copy.contents.get(key)),
        );
        const differs = ({ contents }) =>
          KEYS.some((key) => isInside(key) && contents.get(key) !== copy.contents.get(key));
        const wasWritten = table.wasWrittenAfter(space, read.span, copy.time);
        if (later.some(differs)) expect(wasWritten).toBe(true);
        if (!later.some(({ written }) => written.some(isInside))) expect(wasWritten).toBe(false);
        const listed = table.scanKeys(space, read.span, 100, copy.time);
        if (listed) expect(listed.rows).toEqual(expect.arrayContaining(keys));
      }
      expect(table.measure(space, { from: '', to: KEY_END }).rows).toBe(copies.at(-1).contents.size);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});
