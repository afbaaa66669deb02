import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseCollation } from '../../../src/engine/base/bson/collation.js';
import { bindVariables } from '../../../src/engine/query/expression/compile.js';
import { runPipeline } from '../../../src/engine/query/pipeline/run.js';
import { compileDocumentStage } from '../../../src/engine/query/pipeline/stages.js';
import { compileTransform } from '../../../src/engine/query/pipeline/transform.js';
import { openScratch } from '../../../src/engine/storage/store/sqlite/scratch.js';
import { anyDocument, codeOf, doc, env, hex, shown, value } from '../arbitraries.js';
import { aggregate, collect, evaluate, sourcesOf, workspace } from './support.js';

const stage = (name, argument) => compileDocumentStage(name, value(argument), env);
const numbered = (count) => Array.from({ length: count }, (_, _id) => ({ _id }));
const shownAll = async (docs) => (await docs).map(shown);

describe('a stage on one document', () => {
  test.for([
    ['$match', { a: 1 }],
    ['$project', { a: 1, 'b.c': 1 }],
    ['$unset', ['x', 'b.x']],
    ['$set', { a: '$a', x: '$$REMOVE' }],
    ['$replaceWith', '$$ROOT'],
    ['$redact', '$$DESCEND'],
  ])('%s returns the very document that it leaves alone', ([name, argument]) => {
    const document = doc({ _id: 1, a: 1, b: [{ c: 2 }] });
    expect(stage(name, argument)(document)).toBe(document);
  });

  test('setting a field and unsetting it keeps every other byte', () => {
    const [set, unset] = [stage('$set', { added: '$$ROOT' }), stage('$unset', 'added')];
    const roundTrip = fc.property(anyDocument, (fields) => {
      const document = doc(fields);
      expect(hex(set(document).get('added'))).toBe(hex(document));
      expect(hex(unset(set(document)))).toBe(hex(document));
    });
    fc.assert(roundTrip, { seed: 1 });
  });

  test('an update takes only stages that give one document for one', () => {
    const transform = compileTransform(value([{ $set: { b: '$a' } }, { $unset: 'a' }]), env);
    expect(shown(transform(doc({ a: 1 })))).toEqual({ b: 1 });
    const refusals = [{ $match: {} }, { $limit: 1 }, { $nothing: 1 }].map((spec) =>
      codeOf(() => compileTransform(value([spec]), env)),
    );
    expect(refusals).toEqual([72, 72, 40324]);
  });
});

describe('a pipeline', () => {
  test('is checked whole before anything is read', () => {
    const sources = sourcesOf([]);
    const open = (spec) => codeOf(() => runPipeline('c', value([{ $skip: 1 }, spec]), env, sources));
    const specs = [{ $geoNear: {} }, { $set: { a: { $meta: 'textScore' } } }, { $changeStream: {} }, { $limit: 1 }];
    expect(specs.map(open)).toEqual([40603, 40218, 40602, 'no error']);
    expect(sources.queries).toEqual([]);
  });

  test('hands its leading filter, order and limit to the collection', async () => {
    const sources = sourcesOf(numbered(9));
    const stages = [{ $match: { _id: { $lt: 7 } } }, { $sort: { _id: -1 } }, { $skip: 1 }, { $limit: 2 }];
    expect(await shownAll(aggregate(stages, sources))).toEqual([{ _id: 5 }, { _id: 4 }]);
    expect(sources.queries.map(({ filter, sort, limit }) => [shown(filter), shown(sort), limit])).toEqual([
      [{ _id: { $lt: 7 } }, { _id: -1 }, 3],
    ]);
  });

  test('gives a join by $expr a filter that an index can answer', async () => {
    const sources = sourcesOf([{ _id: 4 }]);
    const pipeline = [{ $match: { $expr: { $eq: ['$_id', '$$id'] } } }];
    await aggregate([{ $lookup: { from: 'd', as: 'd', let: { id: '$_id' }, pipeline } }], sources);
    expect(shown(sources.queries[1].filter).$and).toContainEqual({ _id: { $eq: 4 } });
  });

  test('sorts stably, with a limit or without', async () => {
    const agrees = fc.asyncProperty(fc.array(fc.nat(4), { maxLength: 40, size: 'max' }), fc.nat(9), async (keys, n) => {
      const documents = keys.map((k, _id) => ({ _id, k }));
      const stages = [{ $skip: 0 }, { $sort: { k: -1 } }, ...(n ? [{ $limit: n }] : [])];
      const expected = documents.toSorted((a, b) => b.k - a.k).slice(0, n || undefined);
      expect(await shownAll(aggregate(stages, sourcesOf(documents)))).toEqual(expected);
    });
    await fc.assert(agrees, { seed: 1 });
  });

  test('moves a filter ahead of the stages that leave its fields alone', async () => {
    const sources = sourcesOf([{ a: 1, b: [2] }]);
    const stages = [
      { $set: { c: '$a' } },
      { $unwind: '$b' },
      { $project: { a: 1, b: 1, c: 1 } },
      { $match: { a: 1, b: 2, c: 1 } },
    ];
    expect(await shownAll(aggregate(stages, sources))).toEqual([{ a: 1, b: 2, c: 1 }]);
    expect(shown(sources.queries[0].filter)).toEqual({ a: 1 });
  });

  test.for([
    [{ $sort: { k: -1 } }],
    [{ $sort: { k: 1 } }, { $limit: 5000 }],
    [
      {
        $group: {
          _id: '$k',
          ids: { $push: '$_id' },
          first: { $first: '$none' },
          top: { $top: { sortBy: { _id: -1 }, output: '$_id' } },
        },
      },
      { $sort: { _id: 1 } },
    ],
    [{ $bucketAuto: { groupBy: '$k', buckets: 7, output: { last: { $last: '$_id' } } } }],
    [{ $setWindowFields: { partitionBy: '$k', sortBy: { _id: 1 }, output: { n: { $documentNumber: {} } } } }],
  ])('answers the same through the disk as in memory, and closes its files: %j', async (given) => {
    const stages = [{ $skip: 0 }, ...given];
    const sources = sourcesOf(numbered(6000).map(({ _id }) => ({ _id, k: (_id * 7919) % 1013 })));
    const files = { opened: 0, closed: 0 };
    const counted = () => {
      const scratch = openScratch();
      files.opened++;
      return { ...scratch, close: () => scratch.close(files.closed++) };
    };
    const cramped = { ...sources, memoryBytesMax: 200_000 };
    const expected = await shownAll(aggregate(stages, sources));
    expect(await shownAll(aggregate(stages, { ...cramped, openScratch: counted }))).toEqual(expected);
    expect(files.opened).toBeGreaterThan(0);
    expect(files.closed).toBe(files.opened);
    await expect(aggregate(stages, cramped)).rejects.toMatchObject({ code: 292 });
  });

  test('groups by its collation', async () => {
    const collation = parseCollation(doc({ locale: 'en', strength: 2 }));
    const words = numbered(3000).map(({ _id }) => ({ k: `${_id < 1500 ? 'a' : 'A'}${(_id * 7) % 1500}` }));
    const stages = [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $sortByCount: '$n' }];
    expect(await shownAll(aggregate(stages, sourcesOf(words), { ...env, collation }))).toEqual([
      { _id: 2, count: 1500 },
    ]);
  });

  test('samples without repeats', async () => {
    const sampled = await shownAll(aggregate([{ $sample: { size: 10 } }], sourcesOf(numbered(100))));
    expect(new Set(sampled.map(({ _id }) => _id)).size).toBe(10);
  });

  /** Reads an endless collection, and says whether the pipeline let go of it. */
  async function readEndless(stages) {
    let closed = false;
    async function* read() {
      try {
        for (let _id = 0; ; _id++) yield [doc({ _id })];
      } finally {
        closed = true;
      }
    }
    const batches = runPipeline('c', value(stages), env, { read, ...workspace });
    const outcome = await shownAll(collect(batches)).catch((error) => error.code);
    return { outcome, closed };
  }

  test('stops reading once every facet has enough, or one fails', async () => {
    const facets = { a: [{ $limit: 1 }], b: [{ $limit: 5 }, { $count: 'n' }] };
    expect(await readEndless([{ $facet: facets }])).toEqual({
      outcome: [{ a: [{ _id: 0 }], b: [{ n: 5 }] }],
      closed: true,
    });
    const failing = { all: [{ $count: 'n' }], bad: [{ $skip: 3 }, { $replaceWith: '$_id' }] };
    expect(await readEndless([{ $facet: failing }])).toEqual({ outcome: 40228, closed: true });
  });

  test('gives way during long work, and ends when it is out of time', async () => {
    const sources = {
      ...sourcesOf([{}]),
      operation: { mustPause: true, pause: () => Promise.reject(new Error('out of time')) },
    };
    const stages = [
      { $set: { a: { $range: [0, 9999] }, b: { $range: [0, 9999] } } },
      { $unwind: '$a' },
      { $unwind: '$b' },
    ];
    await expect(aggregate([...stages, { $count: 'n' }], sources)).rejects.toThrow('out of time');
  });
});

describe('an expression', () => {
  const repeating = (times, initialValue, step) => ({
    $reduce: { input: { $range: [0, times] }, initialValue, in: step },
  });

  test.for([
    ['text', repeating(99, 'x', { $concat: ['$$value', '$$value'] }), 146],
    ['an array', repeating(99, ['x'.repeat(1000)], { $concatArrays: ['$$value', '$$value'] }), 146],
    ['shared parts', repeating(99, 'x'.repeat(1000), ['$$value', '$$value']), 146],
    ['nested arrays', repeating(999, 1, ['$$value']), 15],
    ['nested documents', repeating(999, 1, { a: '$$value' }), 15],
    ['a search in each turn', repeating(99999, [], { $setUnion: ['$$value', ['$$this']] }), 146],
    ['loops', repeating(99999, 0, repeating(99999, 0, '$$this')), 146],
  ])('cannot grow without bound through %s', ([, spec, code]) => {
    expect(codeOf(() => evaluate(spec))).toBe(code);
  });

  test("reads a command's variables, which cannot read a document", () => {
    const bound = bindVariables(doc({ a: 2, b: { $add: ['$$a', 1] } }), env);
    expect(evaluate({ $multiply: ['$$b', '$n'] }, { n: 5 }, bound)).toBe(15);
    expect(codeOf(() => bindVariables(doc({ a: '$field' }), env))).toBe(4890500);
  });
});
