import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nextFormationStep } from '../../src/daemon/cluster/joining/founding-plan.js';
import { countersign, isCountersigned, prove, verifierOf } from '../../src/daemon/cluster/joining/proof.js';

const NAMES = [...'abcde'];

/** What seeds a, b, c… answer. Each word is empty, data, member, silent or dissenting. */
const answersOf = (words) =>
  words.map((word, at) => {
    const [seed, seeds] = [NAMES[at], word === 'dissenting' ? ['z'] : NAMES.slice(0, words.length)];
    if (word === 'silent') return { seed, failure: 'refused' };
    if (word === 'member') return { seed, state: { isMember: true } };
    return { seed, state: { isMember: false, hasData: word === 'data', seeds, profile: { applicant: seed } } };
  });

const stepOf = (words, applicant) =>
  nextFormationStep(answersOf(words), { applicant, hasData: words[NAMES.indexOf(applicant)] === 'data' });

test.each([
  ['empty empty empty', 'a', { action: 'found', profiles: [...'abc'].map((applicant) => ({ applicant })) }],
  ['empty empty empty', 'b', { action: 'wait', reason: 'a is to found the cluster' }],
  ['empty empty empty', 'no seed', { action: 'wait' }],
  ['empty empty silent', 'a', { action: 'wait', reason: 'no answer from c (refused)' }],
  ['empty silent member', 'a', { action: 'join', seeds: ['c'] }],
  ['empty data empty', 'b', { action: 'found', profiles: [...'bac'].map((applicant) => ({ applicant })) }],
  ['empty data empty', 'a', { action: 'wait' }],
  ['data data empty', 'c', { action: 'refuse', reason: expect.stringMatching(/a and b each hold/) }],
  ['data member member', 'a', { action: 'refuse', reason: expect.stringMatching(/would replace the data/) }],
  ['empty dissenting', 'a', { action: 'wait', reason: 'b has other --seeds: z' }],
  ['empty', 'a', { action: 'refuse', reason: expect.stringMatching(/at least two seeds/) }],
])('among the seeds %s, node %s takes the right step', (words, applicant, step) => {
  expect(stepOf(words.split(' '), applicant)).toMatchObject(step);
});

test('at most one node founds, and none while a seed is silent or is a member', () => {
  const word = fc.constantFrom('empty', 'empty', 'empty', 'empty', 'data', 'member', 'silent');
  const check = (words) => {
    const founders = NAMES.filter((name) => stepOf(words, name).action === 'found');
    const mayFound = !words.includes('member') && !words.includes('silent');
    expect(founders).toHaveLength(Number(mayFound && words.filter((each) => each === 'data').length <= 1));
  };
  fc.assert(fc.property(fc.array(word, { minLength: 2, maxLength: 5 }), check), { seed: 1, numRuns: 500 });
});

test('a proof holds for its own secret and its own connection alone', () => {
  const [session, other] = [{ binding: randomBytes(32) }, { binding: randomBytes(32) }];
  const proof = prove('secret', session);
  const signature = countersign(proof, verifierOf('secret'), session);
  expect(isCountersigned(signature, 'secret', session)).toBe(true);
  expect(isCountersigned(signature, 'secret', other)).toBe(false);
  expect(isCountersigned(undefined, 'secret', session)).toBe(false);
  expect(countersign(proof, verifierOf('secret'), other)).toBeUndefined();
  expect(countersign(proof, verifierOf('another'), session)).toBeUndefined();
  expect(countersign('', verifierOf('secret'), session)).toBeUndefined();
});
