import type { Term } from './syntax.js';

/** A backtracking engine tries at most `ways` × n^`degree` paths from one place in a text of length n. */
export interface Cost {
  /** The steps of one path, apart from its unbounded repeats. */
  readonly size: number;
  readonly ways: number;
  readonly degree: number;
}

const STEP: Cost = { size: 1, ways: 1, degree: 0 };

const inTurn = (a: Cost, b: Cost): Cost => ({
  size: a.size + b.size,
  ways: a.ways * b.ways,
  degree: a.degree + b.degree,
});

const either = (a: Cost, b: Cost): Cost => ({
  size: a.size + b.size,
  ways: a.ways + b.ways,
  degree: Math.max(a.degree, b.degree),
});

/** An upper bound, which is infinite wherever a choice is repeated. */
export function costOf(term: Term): Cost {
  switch (term.kind) {
    case 'group':
      return term.branches.map((terms) => terms.map(costOf).reduce(inTurn, STEP)).reduce(either);
    case 'reference':
      return { ...STEP, degree: 1 };
    case 'repeat': {
      const body = costOf(term.body);
      if (term.max <= 1) return { ...body, ways: body.ways + 1 };
      const size = body.size * (term.max === Infinity ? term.min + 1 : term.max);
      if (body.ways > 1 || body.degree > 0) return { size, ways: Infinity, degree: 0 };
      return term.max === Infinity ? { size, ways: 1, degree: 1 } : { size, ways: term.max - term.min + 1, degree: 0 };
    }
    default:
      return STEP;
  }
}
