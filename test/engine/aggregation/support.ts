import { BSON } from 'bson';
import { Doc } from '../../../src/engine/base/bson/document.js';
import { compileExpression } from '../../../src/engine/query/expression/compile.js';
import { compileFilter } from '../../../src/engine/query/match/compile.js';
import { sliceBatches, sortBatches } from '../../../src/engine/query/pipeline/order.js';
import { runPipeline } from '../../../src/engine/query/pipeline/run.js';
import { doc, env, value } from '../arbitraries.js';
import { EXACT } from './notation.js';

export const exact = (result) => BSON.deserialize(Doc.from({ result }).toBytes(), EXACT).result;

export const evaluate = (spec, root = {}, environment = env) => compileExpression(value(spec), environment)(doc(root));

export async function collect(batches) {
  const docs = [];
  for await (const batch of batches) docs.push(...batch);
  return docs;
}

export const workspace = { operation: { mustPause: false, pause: async () => {} }, memoryBytesMax: 2 ** 30 };

/** Every collection holds `documents`, and gives them two at a time. `queries` records what was asked. */
export function sourcesOf(documents) {
  const docs = documents.map(doc);
  const queries = [];
  return {
    queries,
    ...workspace,
    read(_collection, query, environment) {
      async function* pairs() {
        queries.push(query);
        const matching = docs.filter(compileFilter(query.filter, environment));
        for (let at = 0; at < matching.length; at += 2) yield matching.slice(at, at + 2);
      }
      return sliceBatches(
        query.sort ? sortBatches(pairs(), query.sort, environment, workspace) : pairs(),
        0,
        query.limit,
      );
    },
  };
}

export const aggregate = (stages, sources, environment = env) =>
  collect(runPipeline('c', value(stages), environment, sources));
