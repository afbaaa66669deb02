import { Random } from '../../src/cli/verify/random.js';
import { ALLOWANCES } from './allowances.js';
import { agree, showAnswer, showInput } from './answers.js';
import { compareReads } from './reads.js';
import { withRecordedAnswers } from './recording.js';
import { compareGeometry, compareText } from './searches.js';
import { compareStreams, compareUpdates } from './writes.js';

export const AGREED = 'gave the same result';
export const REFUSED = 'were refused with the same code';
export const DISAGREED = 'DISAGREED';

function verdictOn(each) {
  if (agree(each.ours, each.theirs)) return 'code' in each.ours ? REFUSED : AGREED;
  const allowance = ALLOWANCES.find(({ covers }) => covers(each));
  return allowance ? `differed as the manual says: ${allowance.says}` : DISAGREED;
}

export const GROUPS = {
  reads: compareReads,
  updates: compareUpdates,
  streams: compareStreams,
  text: compareText,
  geometry: compareGeometry,
};

/** Runs the cases of one seed on the subject, and judges each by the reference or, without one, by its recording. */
export async function runRound(servers, seed: number, groups = Object.keys(GROUPS)) {
  const random = new Random(seed);
  const cases = [];
  for (const [group, compare] of Object.entries(GROUPS)) {
    const own = random.fork();
    if (groups.includes(group)) cases.push(...(await compare(servers, own)));
  }
  return (servers.reference ? cases : withRecordedAnswers(seed, cases)).map((each) => ({
    ...each,
    seed,
    verdict: verdictOn(each),
  }));
}

/** Of two lists of documents, it shows only those that the other lacks. */
function contrast(answer, other) {
  if ('code' in answer) return `error ${answer.code}: ${answer.message}`;
  const lines = (each) => each.documents?.map((doc) => showAnswer({ documents: [doc] }).slice(1, -1)) ?? [];
  const own = lines(answer).filter((line) => !lines(other).includes(line));
  const shared = answer.documents.length - own.length;
  return own.length === 0 && other.documents?.length === shared
    ? showAnswer(answer)
    : [...own, `and ${shared} that both have`].join('\n      ');
}

export const describeCase = ({ seed, kind, command, given, ours, theirs }) =>
  [
    `Seed ${seed}, ${kind}: ${showInput(command)}`,
    ...given.map((doc) => `  given ${showInput(doc)}`),
    `  Tesela:  ${contrast(ours, theirs)}`,
    `  MongoDB: ${contrast(theirs, ours)}`,
  ].join('\n');
