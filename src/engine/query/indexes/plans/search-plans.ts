import type { Doc } from '../../../base/bson/document.js';
import { encodeKey, KEY_END } from '../../../base/bson/key.js';
import { CommandError } from '../../../base/errors.js';
import type { Environment } from '../../environment.js';
import type { Condition, NearCondition } from '../../match/condition.js';
import { type Nearest, nearestReader } from '../../match/search.js';
import type { KeyField } from '../../sort.js';
import type { TextSearch } from '../../text/search.js';
import { union } from '../intervals.js';
import { storedTerm, termPlaceIn } from '../keys/text-keys.js';
import { bestScores } from './best-scores.js';
import { holdsEveryMatch } from './coverage.js';
import { nearestFirst } from './nearest-first.js';
import { type AvailableIndex, type Plan, RANGE_SHARE, scanOf } from './scan.js';

// The plans of `$text` and `$near`. Each has just one, since only its own kind of index can answer it.

export const noPlan = (problem: string): CommandError => new CommandError('NoQueryExecutionPlans', problem);

/** With more terms than this, the threshold of the best scores falls too slowly to save any reading. */
const RANKED_TERMS_MAX = 16;

/** A `$near` begins with a few tiles for each value of the fields before its own, unless there are more values. */
const NEAR_PREFIXES_MAX = 256;

export interface Goal {
  readonly condition: Condition;
  readonly order: readonly KeyField[];
  /** How many of the first in that order will be taken, if that is known. */
  readonly wanted?: number | undefined;
  readonly env: Environment;
}

/** @param search The `$text` that is one of the conjuncts of the goal's condition. */
export function planText(index: AvailableIndex, search: TextSearch, { condition, order, wanted, env }: Goal): Plan {
  const { definition } = index;
  if (definition.hidden || !holdsEveryMatch(definition, condition, env.collation)) {
    throw noPlan(`the text index ${definition.name} is hidden, or is partial and may lack some matches`);
  }
  const place = termPlaceIn(definition.fields);
  const { fixedCount, fixedKey } = scanOf(index, condition, env, place);
  if (fixedCount < place) {
    throw noPlan(`$text needs an equality on each field that comes before the text in the index ${definition.name}`);
  }
  const spans = search.terms.map((term) => {
    const from = fixedKey + encodeKey(storedTerm(term));
    return { from, to: from + KEY_END, exact: false };
  });
  const count = order[0]?.metadata === 'textScore' && spans.length <= RANKED_TERMS_MAX ? wanted : undefined;
  return {
    scans: [{ index: definition, spans: union(spans), reverse: false, stage: 'TEXT_MATCH' }],
    sorted: order.length === 0,
    share: RANGE_SHARE,
    cost: RANGE_SHARE,
    walk: count ? (access) => bestScores({ search, spans, count, needsTies: order.length > 1 }, access) : undefined,
  };
}

/** Of the indexes that can answer, it takes the one that the rest of the filter narrows most. */
export function planNear(indexes: readonly AvailableIndex[], search: NearCondition, goal: Goal): Plan {
  const [best] = indexes.flatMap((index) => nearThrough(index, search, goal) ?? []).sort((a, b) => a.cost - b.cost);
  if (!best) throw noPlan(`unable to find index for $geoNear query on ${search.field.join('.')}`);
  return best;
}

function nearThrough(index: AvailableIndex, search: NearCondition, { condition, order, env }: Goal): Plan | undefined {
  const { definition } = index;
  const { near, field } = search;
  const place = definition.fields.findIndex(({ name }) => name === field.join('.'));
  const grid = definition.grids?.[place];
  const gauge = grid?.gauge(near);
  if (!grid || !gauge) return undefined;

  const { spans, share, exactCount } = scanOf(index, condition, env, place);
  const isOrdered = exactCount === place && spans.length <= NEAR_PREFIXES_MAX;
  const tiles = isOrdered ? spans.flatMap(({ from }) => grid.roots.map((cell) => ({ prefix: from, cell }))) : [];
  const nearestOf = nearestReader(search);
  const distanceOf = (doc: Doc) => (nearestOf(doc) as Nearest).distance;
  const stage = definition.kind === '2d' ? 'GEO_NEAR_2D' : 'GEO_NEAR_2DSPHERE';
  return {
    scans: [{ index: definition, spans, reverse: false, stage }],
    sorted: order.length === 0,
    share: share * RANGE_SHARE,
    cost: isOrdered ? share : 1 + share,
    walk: (access) => nearestFirst({ near, gauge, distanceOf, tiles, unordered: isOrdered ? [] : spans }, access),
  };
}
