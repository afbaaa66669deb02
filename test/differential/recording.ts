import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Doc } from '../../src/engine/base/bson/document.js';
import { showInput } from './answers.js';

// What MongoDB answered to the cases of a few seeds, so that the tests hold Tesela to it without having one.

export const RECORDED_SEEDS = [1, 2];
/** Events name their database, so a replay must use the one that was recorded. */
export const DEFAULT_DATABASE = 'tesela_differential';

const pathOf = (seed: number) => `test/differential/recorded/seed-${seed}.bson.gz`;

const digestOf = (cases) =>
  createHash('sha256')
    .update(cases.map(({ command, given }) => showInput({ command, given })).join())
    .digest('hex');

export function record(seed: number, cases): void {
  const answers = cases.map(({ theirs }) => Doc.from(theirs));
  writeFileSync(pathOf(seed), gzipSync(Doc.from({ digest: digestOf(cases), answers }).toBytes()));
}

export function withRecordedAnswers(seed: number, cases) {
  const recording = Doc.read(gunzipSync(readFileSync(pathOf(seed))));
  if (recording.get('digest') !== digestOf(cases)) {
    throw new Error('The cases have changed. Record their answers with npm run differential -- --uri URI --record');
  }
  const answers = recording.get('answers');
  return cases.map((each, at) => ({ ...each, theirs: Object.fromEntries(answers[at].fields) }));
}
