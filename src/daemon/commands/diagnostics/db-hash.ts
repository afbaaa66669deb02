import { createHash, hash } from 'node:crypto';
import { compareValues } from '../../../engine/base/bson/compare.js';
import { Doc } from '../../../engine/base/bson/document.js';
import { integer } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { collectionOf } from '../../../engine/base/namespace.js';
import type { Queries } from '../../../engine/execution/reads/queries.js';
import { uuidValue } from '../../../engine/storage/history/events/encoder.js';
import type { Collection } from '../../../engine/storage/state/collection.js';
import { onDatabase } from '../../access/privileges.js';
import { openQueries } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';
import { ownAddress } from '../../wire/topology.js';

const BY_ID = Doc.from({ _id: 1 });

/** As in MongoDB, the MD5 of its documents in the order of `_id`, or of insertion if it is capped. */
async function hashOf(queries: Queries, { namespace, cap }: Collection): Promise<string> {
  const md5 = createHash('md5');
  for await (const batch of queries.find(namespace, { filter: Doc.EMPTY, sort: cap ? undefined : BY_ID })) {
    for (const document of batch) md5.update(document.toBytes());
  }
  return md5.digest('hex');
}

export const dbHash: WireCommand = {
  privileges: onDatabase('dbHash'),
  readsSnapshots: true,
  async run(request) {
    const { fields, database, core, operation } = request;
    const wanted = new Set(fields.array('collections'));
    fields.finish();
    if ([...wanted].some((name) => typeof name !== 'string')) {
      throw new CommandError('BadValue', 'dbHash.collections must be a list of names');
    }
    const queries = await openQueries(request);
    const collections = core.state.catalog
      .list(database)
      .map((collection) => [collectionOf(collection.namespace), collection] as const)
      .filter(([name, { view }]) => !view && (wanted.size === 0 || wanted.has(name)))
      .sort(([a], [b]) => compareValues(a, b));
    const hashes: [string, string][] = [];
    for (const [name, collection] of collections) hashes.push([name, await hashOf(queries, collection)]);
    return {
      host: ownAddress(core),
      collections: Doc.of(hashes),
      capped: collections.filter(([, { cap }]) => cap).map(([name]) => name),
      uuids: Doc.of(collections.map(([name, { uuid }]) => [name, uuidValue(uuid) ?? null])),
      md5: hash('md5', hashes.map(([, each]) => each).join('')),
      timeMillis: integer(Math.round(core.clock.monotonicMs() - operation.startedMs)),
    };
  },
};
