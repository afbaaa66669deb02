import { Doc } from '../../../base/bson/document.js';
import { Double } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import type { Environment } from '../../environment.js';
import {
  type Condition,
  conjunctsOf,
  type NearCondition,
  operatorsIn,
  type TextCondition,
} from '../../match/condition.js';
import { badValue } from '../../match/operands.js';
import { parseFilter } from '../../match/parse.js';
import { nearestReader, soleSearchOf, withSearchIndex } from '../../match/search.js';
import { withMetadata } from '../../metadata.js';
import type { Nearness } from '../../pipeline/batches.js';
import { naturalDirection, parseSort } from '../../sort.js';
import type { TextFields } from '../../text/fields.js';
import { TextSearch } from '../../text/search.js';
import { holdsEveryMatch } from './coverage.js';
import { geoNearFilter } from './geo-near.js';
import { hinted, plansByBranch, plansOnOneIndex, type Query } from './plan.js';
import { type AvailableIndex, byCost, type Plan } from './scan.js';
import { type Goal, noPlan, planNear, planText } from './search-plans.js';

/** A query with `$text` or `$near`, bound to the index that answers it. */
export interface Search {
  /** One, or none if there is no collection. */
  readonly plans: readonly Plan[];
  readonly filter: Doc;
  /** The one to compile its filter with. */
  readonly environment: Environment;
  /** Gives a match its score, or its distance, for `$meta` to read. */
  annotate(doc: Doc): Doc;
}

type Binding = Omit<Search, 'filter'>;

/**
 * @param wanted How many of the first matches will be taken, if that is known.
 * @param indexes `undefined` if there is no collection.
 */
export function planSearch(
  query: Query & { readonly nearness?: Nearness | undefined },
  wanted: number | undefined,
  indexes: readonly AvailableIndex[] | undefined,
  env: Environment,
): Search {
  const { sort = Doc.EMPTY } = query;
  const hint = query.hint instanceof Doc && query.hint.isEmpty ? undefined : query.hint;
  const filter = query.nearness ? geoNearFilter(query.filter, query.nearness, indexes) : query.filter;
  const condition = parseFilter(filter);
  const search = soleSearchOf(condition);
  if ([sort, hint].some((spec) => spec instanceof Doc && naturalDirection(spec))) {
    throw badValue(`${search.op} is not allowed with a $natural sort or hint`);
  }
  const goal = { condition, order: parseSort(sort), wanted, env };
  if (search.op === '$text') {
    if (hint !== undefined) throw badValue('text and hint not allowed in same query');
    return { filter, ...textSearch(search, indexes ?? [], goal) };
  }
  if (!indexes) return { filter, plans: [], environment: withSearchIndex(env, Doc.EMPTY), annotate: (doc) => doc };
  const isUsable = ({ definition }: AvailableIndex) =>
    !definition.hidden && holdsEveryMatch(definition, condition, env.collation);
  return {
    filter,
    ...nearSearch(search, hint === undefined ? indexes.filter(isUsable) : [hinted(hint, indexes)], goal),
  };
}

function nearSearch(search: NearCondition, indexes: readonly AvailableIndex[], goal: Goal): Binding {
  const plan = planNear(indexes, search, goal);
  const nearestOf = nearestReader(search);
  return {
    plans: [plan],
    environment: withSearchIndex(goal.env, plan.scans[0]?.index?.spec as Doc),
    annotate(doc) {
      const nearest = nearestOf(doc);
      return withMetadata(doc, {
        geoNearDistance: nearest && new Double(nearest.distance),
        geoNearPoint: nearest?.location,
      });
    },
  };
}

function textSearch(text: TextCondition, indexes: readonly AvailableIndex[], goal: Goal): Binding {
  const index = indexes.find(({ definition }) => definition.text);
  if (!index) throw new CommandError('IndexNotFound', 'text index required for $text query');
  const search = new TextSearch(text.query, index.definition.text as TextFields);
  const isRequired = conjunctsOf(goal.condition).includes(text);
  const visible = indexes.filter(({ definition }) => !definition.hidden);
  const { env } = goal;

  /** The text is in a branch of an `$or`, each of whose other branches needs an index of its own. */
  function planAlternatives(): Plan {
    const or = conjunctsOf(goal.condition).find((clause) => operatorsIn(clause).includes(text)) as Condition;
    const planBranch = (condition: Condition) =>
      conjunctsOf(condition).includes(text)
        ? planText(index as AvailableIndex, search, { condition, order: [], env })
        : (plansOnOneIndex(visible, condition, [], env).sort(byCost)[0] as Plan);
    const [plan] = 'clauses' in or ? plansByBranch(or, goal.condition, goal.order, planBranch) : [];
    if (!plan) throw noPlan('Failed to produce a solution for TEXT under OR: the other clauses have to be indexed too');
    return plan;
  }

  return {
    plans: [isRequired ? planText(index, search, goal) : planAlternatives()],
    environment: withSearchIndex(env, index.definition.spec),
    annotate: (doc) =>
      isRequired || search.matches(doc) ? withMetadata(doc, { textScore: new Double(search.scoreOf(doc)) }) : doc,
  };
}
