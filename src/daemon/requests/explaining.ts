import { Doc, type Fields } from '../../engine/base/bson/document.js';
import { integer } from '../../engine/base/bson/value.js';
import type { Namespace } from '../../engine/base/namespace.js';
import { describePlans, describeWork, type LaterStage } from '../../engine/execution/reads/explain.js';
import type { AggregateRequest, Queries } from '../../engine/execution/reads/queries.js';
import { splitOutput } from '../../engine/execution/writes/output/spec.js';
import type { Batches } from '../../engine/query/pipeline/batches.js';
import { openQueries } from './reading.js';
import type { Request } from './request.js';

// What `explain`, and `aggregate` with its option of that name, have in common.

export interface Explanation {
  readonly queries: Queries;
  readonly namespace: Namespace;
  /** The results, not yet read. */
  readonly batches: Batches;
  readonly later: readonly LaterStage[];
  readonly executes: boolean;
  /** A final stage, which is shown and not run. */
  readonly output?: readonly Doc[];
}

export async function explainPipeline(
  request: Request,
  namespace: Namespace,
  query: AggregateRequest,
  executes: boolean,
): Promise<Fields> {
  const { stages } = splitOutput(namespace, query.pipeline);
  const queries = await openQueries(request);
  const batches = queries.aggregate(namespace, { ...query, pipeline: stages });
  const output = query.pipeline.slice(stages.length) as Doc[];
  return explained(request, { queries, namespace, batches, later: [], executes, output });
}

export async function explained({ core }: Request, explanation: Explanation): Promise<Fields> {
  const { queries, namespace, batches, later, executes, output = [] } = explanation;
  const startedMs = core.clock.monotonicMs();
  const { search } = queries;
  await search?.selector.settle();
  let returnedCount = 0;
  if (executes) for await (const batch of batches) returnedCount += batch.length;
  const executionTimeMillis = integer(Math.round(core.clock.monotonicMs() - startedMs));
  if (!search) return { explainVersion: '1', stages: [...queries.stagesAfterSearch, ...output] };

  const { selector, query } = search;
  const stages = [...queries.stagesAfterSearch, ...output];
  const plans = describePlans(selector, query, stages.length > 0 ? [] : later);
  const queryPlanner = Doc.from({
    namespace: selector.collection?.namespace ?? namespace,
    parsedQuery: query.filter,
    ...plans,
  });
  const nReturned = integer(stages.length > 0 ? selector.matchedCount : returnedCount);
  const executionStats = Doc.from({
    executionSuccess: true,
    nReturned,
    executionTimeMillis,
    ...describeWork(selector),
    executionStages: plans.winningPlan.with('nReturned', nReturned),
  });
  const cursor = { queryPlanner, executionStats: executes ? executionStats : undefined };
  if (stages.length === 0) return { explainVersion: '1', ...cursor };
  return { explainVersion: '1', stages: [Doc.from({ $cursor: Doc.from(cursor) }), ...stages] };
}
