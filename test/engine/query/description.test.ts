import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Doc } from '../../../src/engine/base/bson/document.js';
import { compileUpdate } from '../../../src/engine/query/update/compile.js';
import { replayUpdate } from '../../../src/engine/query/update/replay.js';
import {
  codeOf,
  doc,
  env,
  hex,
  shown,
  smallDocument,
  smallPath,
  smallUpdate,
  smallValue,
  smallValues,
  value,
} from '../arbitraries.js';

const apply = (before, update) => compileUpdate(value(update), { filter: Doc.EMPTY }, env).apply(before);

/** Edits one path as a consumer does that has the document but no `disambiguatedPaths`. It never creates a parent. */
function edit(container, path, change) {
  const isDoc = container instanceof Doc;
  const readings = isDoc
    ? container.fields.map(([name]) => name).filter((name) => `${path}.`.startsWith(`${name}.`))
    : [];
  expect(readings.length).toBeLessThanOrEqual(1);
  const part = readings[0] ?? path.split('.')[0];
  const child = isDoc ? container.get(part) : container[Number(part)];
  const next = part === path ? change(child) : edit(child, path.slice(part.length + 1), change);
  if (isDoc) return container.with(part, next);
  expect(Number(part)).toBeLessThanOrEqual(container.length);
  return container.toSpliced(Number(part), 1, next);
}

function replay(before, description) {
  const edits = [
    ...description
      .get('truncatedArrays')
      .map((cut) => [cut.get('field'), (array) => array.slice(0, cut.get('newSize'))]),
    ...description.get('removedFields').map((path) => [path, () => undefined]),
    ...description.get('updatedFields').fields.map(([path, next]) => [path, () => next]),
  ];
  return edits.reduce((current, [path, change]) => edit(current, path, change), before);
}

/** Checks every description that comes out, and counts them by what they hold. */
function checkReplays(cases, numRuns) {
  const seen = { updatedFields: 0, removedFields: 0, truncatedArrays: 0 };
  const property = fc.property(cases, ([fields, update]) => {
    const before = doc(fields);
    let updated: ReturnType<typeof apply>;
    codeOf(() => {
      updated = apply(before, update);
    });
    if (!updated?.description) return;
    expect(hex(updated.after)).not.toBe(hex(before));
    expect(hex(replay(before, updated.description))).toBe(hex(updated.after));
    expect(hex(replayUpdate(before, updated.description, updated.disambiguatedPaths))).toBe(hex(updated.after));
    for (const [kind, entries] of Object.entries(shown(updated.description))) seen[kind] += Object.keys(entries).length;
  });
  fc.assert(property, { seed: 1, numRuns });
  return seen;
}

test.each([
  ['a field of a missing document', { updatedFields: { 'gone.x': 1 } }],
  ['a field of a number', { updatedFields: { 'n.x': 1 } }],
  ['a name in an array', { updatedFields: { 'list.x': 1 } }],
  ['an element past the end', { updatedFields: { 'list.2': 1 } }],
  ['the removal of an element', { removedFields: ['list.0'] }],
  ['a removal from a missing document', { removedFields: ['gone.x'] }],
  ['the truncation of a document', { truncatedArrays: [{ field: 'inner', newSize: 0 }] }],
])('a description does not fit if it has %s', (_, description) => {
  expect(replayUpdate(doc({ n: 1, list: [0], inner: {} }), doc(description))).toBeUndefined();
});

const list = fc.array(smallValue, { maxLength: 5 });
const withArrays = fc.oneof(smallDocument, fc.record({ a: fc.oneof(list, smallDocument), b: list }));

test('the description of an operator update replays byte for byte', () => {
  const seen = checkReplays(fc.tuple(withArrays, smallUpdate), 10_000);
  expect(Math.min(seen.updatedFields, seen.removedFields)).toBeGreaterThan(100);
});

test('the description of a pipeline update replays byte for byte', () => {
  const stage = fc
    .tuple(smallPath, smallPath, smallValue, fc.integer({ min: -3, max: 3 }))
    .chain(([to, from, literal, count]) =>
      fc.constantFrom(
        { $set: { [to]: { $literal: literal } } },
        { $set: { [to]: `$${from}` } },
        { $set: { [to]: { $slice: [`$${to}`, count] } } },
        { $set: { [to]: { $concatArrays: [`$${to}`, [count]] } } },
        { $unset: to },
      ),
    );
  const seen = checkReplays(fc.tuple(withArrays, fc.array(stage, { minLength: 1, maxLength: 3 })), 4000);
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(50);
});

test('so does one between any two documents, whatever their names and order', () => {
  const { document } = smallValues(fc.constantFrom('a', 'a', 'a', 'b', '0', 'a.b', 'b.0', '', '$x'));
  const cases = fc
    .tuple(document, document)
    .map(([before, after]) => [before, [{ $replaceWith: { $literal: after } }]]);
  expect(checkReplays(cases, 5000).updatedFields).toBeGreaterThan(100);
});

test.each([
  [{ $set: { 'map.0': 2, 'new.x.y': 1, n: 1 } }, { updatedFields: { 'map.0': 2, new: { x: { y: 1 } } } }],
  [
    { $push: { list: 4 }, $unset: { n: 1 } },
    { updatedFields: { 'list.3': 4 }, removedFields: ['n'] },
  ],
  [{ $pop: { list: 1 } }, { updatedFields: { list: [1, 2] } }],
  [{ $set: { 'list.4': 5 } }, { updatedFields: { list: [1, 2, 3, null, 5] } }],
  [[{ $set: { list: { $slice: ['$list', 2] } } }], { truncatedArrays: [{ field: 'list', newSize: 2 }] }],
])('%j is described as %j', (update, expected) => {
  const { description } = apply(doc({ n: 1, map: { 0: 1 }, list: [1, 2, 3] }), update);
  expect(shown(description)).toEqual({ updatedFields: {}, removedFields: [], truncatedArrays: [], ...expected });
});

test('an empty array is described whole after $push, and by position after $addToSet', () => {
  const { description } = apply(doc({ pushed: [], set: [] }), { $push: { pushed: 1 }, $addToSet: { set: 1 } });
  expect(shown(description).updatedFields).toEqual({ pushed: [1], 'set.0': 1 });
});

test('disambiguatedPaths tells names from positions', () => {
  const { disambiguatedPaths } = apply(doc({ a: [{ 1: 0, b: 0 }] }), { $inc: { 'a.0.1': 1, 'a.0.b': 1 } });
  expect(shown(disambiguatedPaths)).toEqual({ 'a.0.1': ['a', 0, '1'] });
});

test('a description does not outgrow its document by repeating a long name', () => {
  const name = 'x'.repeat(10_000);
  const { description, after } = apply(doc({ [name]: new Array(10_000).fill(0) }), { $inc: { [`${name}.$[]`]: 1 } });
  expect(hex(description.get('updatedFields'))).toBe(hex(after));
});
