import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compileFindProjection } from '../../../src/engine/query/projection/compile.js';
import { doc, env } from '../arbitraries.js';
import { casesIn, show } from './notation.js';
import { aggregate, evaluate, exact, sourcesOf } from './support.js';

const expression = (spec, [root]) => evaluate(spec, root);

const pipeline = (stages, given) => aggregate(stages, sourcesOf(given));

const RUNNERS = {
  numbers: expression,
  strings: expression,
  structures: expression,
  dates: expression,
  pipelines: pipeline,
  analytics: pipeline,
  projections: ([filter, spec], given) => given.map(doc).map(compileFindProjection(doc(spec), doc(filter), env)),
};

async function answerOf(work) {
  try {
    return show(exact(await work()));
  } catch (error) {
    if (typeof error.code !== 'number') throw error;
    return `error ${error.code}`;
  }
}

test.for(Object.entries(RUNNERS))('answers as MongoDB does: %s', async ([name, run]) => {
  const cases = [...casesIn(join(import.meta.dirname, 'cases', `${name}.txt`))];
  const wrong = [];
  for (const { text, spec, given, answer } of cases) {
    const actual = await answerOf(() => run(spec, given));
    if (actual !== answer) wrong.push(`${text} gives ${actual}, not ${answer}`);
  }
  expect(cases).not.toHaveLength(0);
  expect(wrong.join('\n')).toBe('');
});
