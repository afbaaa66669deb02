import { formatCount } from '../units.js';
import type { Evidence } from './checker/evidence.js';

/** What a run has done. The names are those that `--json` prints. */
export class Tally {
  acknowledgedWrites = 0;
  /** Those of the acknowledged writes that were transactions. */
  transactions = 0;
  refusedWrites = 0;
  unknownWrites = 0;
  events = 0;
  reads = 0;
  resumes = 0;
  splits = 0;
  merges = 0;
  moves = 0;

  /** A copy that also counts the evidence. Until a round ends, writes in flight are among the unknown. */
  with({ writes, events, reads }: Evidence): Tally {
    const sum = Object.assign(new Tally(), this);
    for (const { outcome, isTransaction } of writes) {
      sum[`${outcome.is}Writes`]++;
      if (isTransaction && outcome.is === 'acknowledged') sum.transactions++;
    }
    sum.events += events.length;
    sum.reads += reads.length;
    return sum;
  }

  /** What a run must have done at least once to prove anything, and has not. */
  missing(nodeCount: number): string[] {
    const counts = {
      'committed transaction': this.transactions,
      'resumed stream': this.resumes,
      split: this.splits,
      merge: this.merges,
      ...(nodeCount > 1 && { 'leader move': this.moves }),
    };
    return Object.entries(counts).flatMap(([what, count]) => (count === 0 ? what : []));
  }

  toString(): string {
    const {
      acknowledgedWrites: write,
      events: event,
      resumes: resume,
      splits: split,
      merges: merge,
      moves: move,
    } = this;
    return Object.entries({ write, event, resume, split, merge, move })
      .map(([noun, count]) => formatCount(count, noun))
      .join(', ');
  }
}
