import { Doc, type Fields } from '../../base/bson/document.js';
import { dateAt, MAX_KEY, ObjectId, Timestamp } from '../../base/bson/value.js';
import { unsupported } from '../../base/errors.js';
import { databaseOf, type Namespace } from '../../base/namespace.js';
import { toTimestamp } from '../../base/time/cluster-time.js';
import { uuidValue } from '../../storage/history/events/encoder.js';
import type { ClusterState } from '../../storage/state/cluster-state.js';

// The cluster as MongoDB's `config` database would show it: a node is a shard and a router, a range is a chunk, and
// a chunk is on the shard that leads it.

/** The release of MongoDB whose protocol this is. Clients choose their features by it. */
export const MONGODB_VERSION = '8.0.0';

const ID_KEY = Doc.from({ _id: 1 });

const objectIdOf = (hex: string) => new ObjectId(Buffer.from(hex.padStart(24, '0'), 'hex'));

const collectionsOf = ({ catalog }: ClusterState) => catalog.list().filter(({ view }) => !view);

export const shardsOf = ({ members }: ClusterState): Fields[] =>
  members.list().map(({ id, address }) => ({ _id: id, host: address, state: 1 }));

export const balancerModeOf = ({ head }: ClusterState): string => (head.settings.balances ? 'full' : 'off');

function databasesOf(state: ClusterState): Fields[] {
  const leaders = collectionsOf(state).map(
    ({ namespace, space }) => [databaseOf(namespace), state.ranges.of(space)[0]?.leader] as const,
  );
  const primaries = new Map(leaders.toReversed());
  return state.catalog.databases().map((name) => ({ _id: name, primary: primaries.get(name) }));
}

const chunksOf = (state: ClusterState): Fields[] =>
  collectionsOf(state).flatMap(({ space, uuid }) =>
    state.ranges.of(space).map(({ id, bound, leader, epoch }, at, all) => ({
      _id: objectIdOf(id.toString(16)),
      uuid: uuidValue(uuid),
      min: bound,
      max: all[at + 1]?.bound ?? Doc.from({ _id: MAX_KEY }),
      shard: leader,
      lastmod: new Timestamp(epoch, 0),
    })),
  );

const VIEWS = new Map<Namespace, (state: ClusterState) => Fields[]>([
  ['config.chunks', chunksOf],
  [
    'config.collections',
    (state) =>
      collectionsOf(state).map(({ namespace, uuid, version }) => ({
        _id: namespace,
        // Only if it is there do clients look for chunks by `uuid`.
        timestamp: toTimestamp(version),
        uuid: uuidValue(uuid),
        key: ID_KEY,
        unique: true,
      })),
  ],
  ['config.databases', databasesOf],
  [
    'config.mongos',
    ({ members }) =>
      members.list().map(({ address, wallMs }) => ({
        _id: address,
        ping: dateAt(wallMs),
        mongoVersion: MONGODB_VERSION,
      })),
  ],
  [
    'config.settings',
    (state) => [
      { _id: 'autosplit', enabled: true },
      { _id: 'balancer', stopped: !state.head.settings.balances, mode: balancerModeOf(state) },
      { _id: 'chunksize', value: Math.min(Math.ceil(state.head.settings.rangeBytesMax / 2 ** 20), 2 ** 31 - 1) },
    ],
  ],
  ['config.shards', shardsOf],
  ['config.tags', () => []],
  ['config.version', ({ head }) => [{ _id: 1, clusterId: objectIdOf(head.clusterId) }]],
]);

/** A connector that found it empty would wait on it for ever. */
const OPLOG = 'local.oplog.rs';

/** A dump that found them empty would lose every user without a word. */
const ACCOUNT_COLLECTIONS = new Set(['admin.system.users', 'admin.system.roles']);

export const CONFIG_VIEWS: readonly Namespace[] = [...VIEWS.keys()];

/** Undefined unless the namespace is one of them. */
export function readConfigView(state: ClusterState, namespace: Namespace): Doc[] | undefined {
  if (namespace === OPLOG) throw unsupported('reading the oplog; use a change stream');
  if (ACCOUNT_COLLECTIONS.has(namespace)) {
    throw unsupported(`reading ${namespace}; use usersInfo and rolesInfo, or \`tesela backup\` to save them`);
  }
  return VIEWS.get(namespace)?.(state).map(Doc.from);
}

export function checkNotConfigView(namespace: Namespace): void {
  if (VIEWS.has(namespace) || namespace === OPLOG) throw unsupported(`writing to ${namespace}`);
}
