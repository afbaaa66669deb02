import { Doc, type Fields } from '../../base/bson/document.js';
import { integer } from '../../base/bson/value.js';
import { ID_INDEX } from '../../query/indexes/definition.js';
import type { IndexScan, Plan } from '../../query/indexes/plans/scan.js';
import type { Query, Selector } from './select.js';
import { isFullScan } from './select.js';

// A plan in the shape of MongoDB's answer to `explain`, which tools draw and tests search.

/** What a command does to the documents that its plan finds, innermost first. */
export type LaterStage = Fields & { readonly stage: string };

const stacked = (first: Doc, later: readonly LaterStage[]): Doc =>
  later.reduce((inputStage, stage) => Doc.from({ ...stage, inputStage }), first);

function describeScan(selector: Selector, scan: IndexScan): Doc {
  const direction = scan.reverse ? 'backward' : 'forward';
  if (isFullScan(scan)) return Doc.from({ stage: 'COLLSCAN', direction });
  const { keyPattern, name, unique, sparse, partial, collation } = scan.index ?? ID_INDEX;
  return Doc.from({
    stage: scan.stage ?? 'IXSCAN',
    keyPattern,
    indexName: scan.index ? name : selector.collection?.idIndexSpec.get('name'),
    collation: collation?.spec,
    isMultiKey: selector.isMultikey(scan),
    isUnique: unique,
    isSparse: sparse,
    isPartial: partial !== undefined,
    direction,
    intervals: scan.spans.length,
  });
}

function describeSearch(selector: Selector, plan: Plan | undefined, { filter: given, sort }: Query): Doc {
  if (!selector.collection) return Doc.from({ stage: 'EOF' });
  if (!plan) return Doc.from({ stage: 'EXPRESS_IXSCAN', keyPattern: ID_INDEX.keyPattern, indexName: ID_INDEX.name });
  const filter = given.isEmpty ? undefined : given;
  const inputStages = plan.scans.map((scan) => describeScan(selector, scan));
  const inputStage = inputStages.length > 1 ? Doc.from({ stage: 'OR', inputStages }) : (inputStages[0] as Doc);
  const search = plan.scans.every(isFullScan)
    ? inputStage.with('filter', filter)
    : Doc.from({ stage: 'FETCH', filter, inputStage });
  return plan.sorted ? search : stacked(search, [{ stage: 'SORT', sortPattern: sort }]);
}

export function describePlans(selector: Selector, query: Query, later: readonly LaterStage[]) {
  const describe = (plan: Plan | undefined) => stacked(describeSearch(selector, plan, query), later);
  return { winningPlan: describe(selector.plans[0]), rejectedPlans: selector.plans.slice(1).map(describe) };
}

/** Every index entry that is read leads to its document, which is read too. */
export function describeWork({ plans: [plan], examinedCount }: Selector): Fields {
  const totalDocsExamined = integer(examinedCount);
  return { totalKeysExamined: plan?.scans.every(isFullScan) ? 0 : totalDocsExamined, totalDocsExamined };
}
