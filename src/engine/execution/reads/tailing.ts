import { Doc } from '../../base/bson/document.js';
import type { Key } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import { CHUNK_CHANGES_MAX } from '../../base/limits.js';
import type { Namespace } from '../../base/namespace.js';
import type { Reservation } from '../../base/structures/memory-pool.js';
import { waitAtMost } from '../../base/time/clock.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import type { ReadCore } from '../../cluster/core.js';
import { EVERY_ARRIVAL } from '../../query/indexes/arrival.js';
import { compileFilter } from '../../query/match/compile.js';
import type { Batches } from '../../query/pipeline/batches.js';
import { compileFindProjection } from '../../query/projection/compile.js';
import { naturalDirection } from '../../query/sort.js';
import { keyAfter, type Scan } from '../../storage/store/tables/versioned-table.js';
import { CAUGHT_UP, QueryCursor } from './cursor.js';
import { environmentFor } from './environment.js';
import type { FindRequest } from './queries.js';
import { firstRows } from './reader.js';
import { Snapshot } from './snapshot.js';

/** Reads a capped collection in the order of insertion, and stays open at its end for what comes next. */
export class TailingCursor extends QueryCursor {
  constructor(
    private readonly core: ReadCore,
    namespace: Namespace,
    request: FindRequest,
    operation: Operation,
    readonly awaitsData: boolean,
  ) {
    super(tail(core, namespace, request, operation), operation, request.limit);
  }

  override async next(countMax: number, waitMs = 0, reservation?: Reservation): ReturnType<QueryCursor['next']> {
    if (!this.awaitsData || waitMs === 0) return super.next(countMax, 0, reservation);
    const { clock, replica } = this.core;
    // Here `maxTimeMS` is how long to wait, and running out of it is no error.
    this.operation.renew(undefined);
    for (const untilMs = clock.monotonicMs() + waitMs; ; ) {
      const seen: ClusterTime = replica.time;
      const batch = await super.next(countMax, 0, reservation);
      const leftMs = untilMs - clock.monotonicMs();
      if (batch.documents.length > 0 || batch.isLast || leftMs <= 0) return batch;
      await waitAtMost(clock, leftMs, replica.appliedTime.reached(seen + 1));
    }
  }
}

async function* tail(core: ReadCore, namespace: Namespace, request: FindRequest, operation: Operation): Batches {
  const { filter, projection, sort, hint } = request;
  const collection = core.state.catalog.get(namespace);
  if ([sort, hint].some((spec) => spec !== undefined && !(spec instanceof Doc && naturalDirection(spec) === 1))) {
    throw new CommandError('BadValue', 'A tailable cursor takes no sort or hint but {$natural: 1}');
  }
  if (!collection?.cap) throw new CommandError('BadValue', 'tailable cursor requested on non capped collection');
  const environment = environmentFor(core, collection, request);
  const matches = compileFilter(filter, environment);
  const project =
    projection && !projection.isEmpty ? compileFindProjection(projection, filter, environment) : undefined;
  const { order } = collection.cap;
  let { skip = 0 } = request;
  for (let position: Key | undefined; ; ) {
    await operation.pause();
    const snapshot = new Snapshot(core);
    if (snapshot.collection(namespace)?.space !== collection.space) {
      throw new CommandError('QueryPlanKilled', `${namespace} has been dropped or renamed`);
    }
    const from = (key: Key, rowsMax: number): Scan => ({
      span: { ...EVERY_ARRIVAL, from: key },
      reverse: false,
      rowsMax,
    });
    if (position && (await snapshot.scanEntries(collection, order, from(position, 1))).rows[0]?.key !== position) {
      throw new CommandError(
        'CappedPositionLost',
        `The last document read from ${namespace} has been deleted, and others may be missed`,
      );
    }
    const rows = await firstRows(
      snapshot,
      collection,
      order,
      from(keyAfter(position ?? EVERY_ARRIVAL.from), CHUNK_CHANGES_MAX),
    );
    position = rows.at(-1)?.key ?? position;
    // As in MongoDB, an empty collection has no end to wait at.
    if (!position) return;
    const found: Doc[] = [];
    for (const { document } of rows) {
      if (matches(document) && skip-- <= 0) found.push(project ? project(document) : document);
      if (operation.mustPause) await operation.yield();
    }
    if (found.length > 0) yield found;
    if (rows.length === 0) yield CAUGHT_UP;
  }
}
