import { Doc } from '../../base/bson/document.js';
import { DateTime } from '../../base/bson/value.js';
import { Operation } from '../../base/time/operation.js';
import type { Core } from '../../cluster/core.js';
import type { WriteRouter } from './router.js';

/**
 * Deletes what TTL indexes say has expired, in the collections whose first range this node leads. Two nodes that
 * both think they lead still give one event a document, because the second delete is void.
 */
export async function deleteExpired({ state, nodeId, scheduler }: Core, router: WriteRouter): Promise<void> {
  const nowMs = Math.min(state.head.wallMs, state.head.steadyWallMs);
  for (const { namespace, space, indexes } of state.catalog.indexed()) {
    for (const { definition, builder, spec } of indexes) {
      if (definition.expireAfterSeconds === undefined || builder) continue;
      if (state.ranges.of(space)[0]?.leader !== nodeId) break;
      const cutoff = new DateTime(BigInt(nowMs) - 1000n * BigInt(Math.trunc(definition.expireAfterSeconds)));
      const isOld = Doc.of(definition.keyPattern.fields.map(([path]) => [path, Doc.from({ $lte: cutoff })]));
      const filter = Doc.from({ $and: [isOld, spec.get('partialFilterExpression') ?? Doc.EMPTY] });
      await router.write(
        { namespace, ordered: true, statements: [{ kind: 'delete', filter, multi: true }] },
        new Operation(scheduler),
      );
    }
  }
}
