import { Doc } from '../../base/bson/document.js';
import { DateTime } from '../../base/bson/value.js';
import { Operation } from '../../base/time/operation.js';
import type { WriteCore } from '../../cluster/core.js';
import type { Index } from '../../storage/state/collection.js';
import { errorOf, type Statement } from './request.js';
import type { WriteRouter } from './router.js';

const SIMPLE_COLLATION = Doc.from({ locale: 'simple' });

/**
 * Starts deleting what TTL indexes say has expired, in the collections whose first range this node leads. Each has a
 * job of its own, so none waits for another. Two nodes that both think they lead still give one event a document,
 * because the second delete is void.
 */
export function deleteExpired(
  core: Pick<WriteCore, 'state' | 'nodeId' | 'scheduler' | 'origins'>,
  router: WriteRouter,
): void {
  const { state, nodeId, scheduler } = core;
  for (const { namespace, space, indexes } of state.catalog.indexed()) {
    if (!indexes.some(isExpiring) || state.ranges.of(space)[0]?.leader !== nodeId) continue;
    scheduler.start(`delete by TTL in ${namespace}`, async () => {
      // The job has waited for its turn, so the collection is looked up again.
      const nowMs = Math.min(state.head.wallMs, state.head.steadyWallMs);
      const collection = state.catalog.get(namespace);
      if (!collection || collection.pausesDeletes) return;
      const expiring = collection.indexes.filter(isExpiring);
      const statements = expiring.map((index) => expiredIn(index, nowMs));
      const { errors } = await router.write(
        { namespace, ordered: false, statements, origin: core.origins.next('ttl') },
        new Operation(scheduler),
      );
      const failure = errors.map(errorOf).find((error) => !error.is('QueryPlanKilled'));
      if (failure) throw failure;
    });
  }
}

/** As in MongoDB, a text or geospatial index takes the option and expires nothing, since it holds no dates. */
const isExpiring = ({ definition, builder }: Index): boolean =>
  definition.expireAfterSeconds !== undefined && definition.kind === 'ordered' && !builder;

/** It deletes only documents that the index holds, so it judges a partial index's filter by the index's collation. */
function expiredIn({ definition, spec }: Index, nowMs: number): Statement {
  const cutoff = new DateTime(BigInt(nowMs) - 1000n * BigInt(Math.trunc(definition.expireAfterSeconds as number)));
  const isOld = Doc.of(definition.keyPattern.fields.map(([path]) => [path, Doc.from({ $lte: cutoff })]));
  const filter = Doc.from({ $and: [isOld, spec.get('partialFilterExpression') ?? Doc.EMPTY] });
  return { kind: 'delete', filter, multi: true, collation: definition.collation?.spec ?? SIMPLE_COLLATION };
}
