import { Doc, type Fields } from '../../engine/base/bson/document.js';
import { FieldReader } from '../../engine/base/bson/fields.js';
import { dateAt, integer } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import { toTimestamp } from '../../engine/base/time/cluster-time.js';
import type { ReadCore } from '../../engine/cluster/core.js';
import { indexBytesPerDocument, type Share, sharesByLeader } from '../../engine/execution/reads/statistics.js';
import { existing, notAView } from '../../engine/execution/schema/change.js';
import { ID_INDEX } from '../../engine/query/indexes/definition.js';
import type { Collection } from '../../engine/storage/state/collection.js';
import type { Request } from '../requests/request.js';
import { ownAddress, topologyFor } from '../wire/topology.js';

export function readScale(fields: FieldReader): number {
  const scale = fields.count('scale') ?? 1;
  if (scale === 0) throw new CommandError('BadValue', 'scale must be 1 or more');
  return scale;
}

/** Gives a describer of any share of the collection. Documents are stored as they are, so their size is their storage. */
export async function storageStatsOf(core: ReadCore, collection: Collection, scale: number) {
  const indexes = [...(await indexBytesPerDocument(core, collection))];
  const scaled = (bytes: number) => integer(Math.floor(Math.round(bytes) / scale));
  const { cap, options, secondaryIndexes } = collection;
  return ({ documents, bytes }: Share): Fields => {
    const indexBytes = indexes.reduce((total, [, each]) => total + each * documents, 0);
    return {
      size: scaled(bytes),
      count: integer(documents),
      avgObjSize: documents > 0 ? Math.floor(bytes / documents) : undefined,
      numOrphanDocs: 0,
      storageSize: scaled(bytes),
      capped: cap !== undefined,
      max: cap && (options.get('max') ?? 0),
      maxSize: cap && scaled(cap.bytesMax),
      nindexes: secondaryIndexes.length + 1,
      indexBuilds: secondaryIndexes.filter(({ builder }) => builder).map(({ definition }) => definition.name),
      totalIndexSize: scaled(indexBytes),
      indexSizes: Doc.of(indexes.map(([name, each]) => [name, scaled(each * documents)])),
      totalSize: scaled(bytes + indexBytes),
      scaleFactor: integer(scale),
    };
  };
}

/** A router answers once for each shard, and a replica set once for the whole. */
export async function collStatsReport(request: Request, fields: FieldReader): Promise<Fields[]> {
  const { core, namespace } = request;
  const [storage, count] = [fields.document('storageStats'), fields.document('count')];
  const storageFields = new FieldReader(storage ?? Doc.EMPTY, '$collStats.storageStats');
  const scale = readScale(storageFields);
  storageFields.finish();
  fields.refuse('latencyStats', 'queryExecStats');
  fields.finish();
  const collection = notAView(existing(core, namespace));
  const describe = storage && (await storageStatsOf(core, collection, scale));
  const whole = [[undefined, core.state.ranges.totals(collection.space)] as const];
  return (topologyFor(request) === 'router' ? [...sharesByLeader(core, collection)] : whole).map(([shard, share]) => ({
    ns: namespace,
    shard,
    host: ownAddress(core),
    localTime: dateAt(core.clock.wallMs()),
    storageStats: describe && Doc.from(describe(share)),
    count: count && integer(share.documents),
  }));
}

/** The uses are those of this node's reads. */
export function indexStatsReport({ core, namespace }: Request, fields: FieldReader): Fields[] {
  fields.finish();
  const collection = notAView(core.state.catalog.get(namespace));
  if (!collection) return [];
  const since = dateAt(Math.max(performance.timeOrigin, toTimestamp(collection.version).seconds * 1000));
  const indexes = [{ spec: collection.idIndexSpec, builder: undefined }, ...collection.secondaryIndexes];
  return indexes.map(({ spec, builder }, at) => ({
    name: spec.get('name'),
    key: spec.get('key'),
    host: ownAddress(core),
    accesses: Doc.from({
      ops: BigInt(collection.uses.get(at === 0 ? ID_INDEX.name : (spec.get('name') as string)) ?? 0),
      since,
    }),
    spec,
    building: builder && true,
  }));
}

export function dataDistributionReport({ core }: Request, fields: FieldReader): Fields[] {
  fields.finish();
  const collections = core.state.catalog.list().filter(({ view }) => !view);
  return collections.map((collection) => ({
    ns: collection.namespace,
    shards: [...sharesByLeader(core, collection)].map(([shardName, { documents, bytes }]) =>
      Doc.from({
        shardName,
        numOrphanedDocs: 0,
        numOwnedDocuments: integer(documents),
        ownedSizeBytes: integer(bytes),
        orphanedSizeBytes: 0,
      }),
    ),
  }));
}
