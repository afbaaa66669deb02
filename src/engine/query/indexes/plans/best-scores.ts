import FlatQueue from 'flatqueue';
import type { Span } from '../../../base/bson/key.js';
import type { TextSearch } from '../../text/search.js';
import type { IndexAccess, Row } from './scan.js';

export interface ScoreSearch {
  readonly search: TextSearch;
  /** The entries of each of the search's terms, which run from the highest score down. */
  readonly spans: readonly Span[];
  /** How many of the best are wanted. */
  readonly count: number;
  /** Whether something else decides between equal scores, so that all of them are needed. */
  readonly needsTies: boolean;
}

/**
 * Gives matches in no order, and stops once the best are sure to be among them. This is Fagin's threshold algorithm:
 * a document that has not been met scores no more for a term than the last one that was read for that term.
 */
export async function* bestScores<T extends Row>(
  { search, spans, count, needsTies }: ScoreSearch,
  access: IndexAccess<T>,
): AsyncGenerator<readonly T[]> {
  const lists = spans.map((span) => access.read([span]));
  const ceilings = spans.map(() => Number.POSITIVE_INFINITY);
  /** The best scores so far, with the lowest first. */
  const best = new FlatQueue<undefined>();

  function isSettled(): boolean {
    const threshold = ceilings.reduce((sum, ceiling) => sum + ceiling, 0);
    const lowest = best.length < count ? 0 : (best.peekValue() as number);
    return threshold === 0 || lowest > threshold || (lowest === threshold && !needsTies);
  }

  try {
    for (let term = 0; !isSettled(); term = (term + 1) % lists.length) {
      if (ceilings[term] === 0) continue;
      const { value: rows, done } = await (lists[term] as (typeof lists)[number]).next();
      ceilings[term] = done ? 0 : (search.termScoresOf((rows.at(-1) as T).document)[term] as number);
      if (done) continue;
      for (const { document } of rows) {
        best.push(undefined, search.scoreOf(document));
        if (best.length > count) best.pop();
      }
      yield rows;
    }
  } finally {
    for (const list of lists) await list.return(undefined);
  }
}
