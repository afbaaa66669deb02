import assert from 'node:assert/strict';
import { decode, encode } from '../../src/engine/base/codec.js';
import { coalesce } from '../../src/engine/base/keys/spans.js';
import { runToEnd } from '../../src/engine/base/structures/sliced.js';
import type { Node } from '../../src/engine/cluster/node.js';
import { replicationOf } from '../../src/engine/services/placement/report.js';
import { ITEM_KINDS } from '../../src/engine/storage/state/placements.js';
import type { Range } from '../../src/engine/storage/state/ranges.js';
import { rowsOf } from '../support/rows.js';
import type { World } from './world/world.js';

// What must be true of the nodes' disks once all have applied the same records.

const coresOf = ({ hosts }: World): Node[] => hosts.flatMap(({ engine }) => (engine?.core as Node | undefined) ?? []);

/** Whether everything has its replicas, and every node has deleted what it gave up. */
export function isSettled(world: World): boolean {
  return coresOf(world).every(({ state, replica, nodeId }) => {
    const { ranges, segments, catalog } = state;
    const { holdings } = replica.store;
    const holdsItsOwn = catalog.list().every(({ space }) => {
      const own = ranges.of(space).filter((range) => ranges.placementOf(range).replicas.includes(nodeId));
      return JSON.stringify(coalesce(own)) === JSON.stringify(coalesce(holdings.of(space)));
    });
    const isReplicated = ITEM_KINDS.map((kind) => replicationOf(state, kind)).every(
      ({ moving, underReplicated, unavailable }) => moving + underReplicated + unavailable === 0,
    );
    return (
      holdsItsOwn &&
      isReplicated &&
      !holdings.firstReleased() &&
      ranges.all().every(({ guessedAt }) => !guessedAt) &&
      replica.history.archive.files.all().length === segments.placements.countOn(nodeId)
    );
  });
}

export function checkReplicas(world: World): void {
  const cores = coresOf(world);
  const [first, ...others] = cores.map(sharedStateOf);
  for (const other of others) assert.deepEqual(other, first);

  const { ranges } = (cores[0] as Node).state;
  for (const range of ranges.all()) {
    const { replicas } = ranges.placementOf(range);
    assert(replicas.length <= world.settings.replicas, `range ${range.id} has too many replicas`);
    const copies = cores.filter(({ nodeId }) => replicas.includes(nodeId)).map((core) => contentOf(core, range));
    for (const copy of copies) assert.deepEqual(copy, copies[0]);
    assert.equal(copies[0]?.documents.length, range.documents, `range ${range.id} miscounts its documents`);
    for (const core of cores.filter(({ nodeId }) => !replicas.includes(nodeId))) {
      const { documents, entries } = contentOf(core, range);
      assert.deepEqual([...documents, ...entries.flat()], [], `${core.nodeId} has kept some of range ${range.id}`);
    }
  }
}

function contentOf({ state, replica }: Node, { space, from, to }: Range) {
  const rows = (table: 'documents' | 'entries', id: 'key' | 'value', of: number) =>
    rowsOf(replica.store, table, of).filter((row) => row[id] >= from && row[id] < to);
  // A replica that has copied a range has all of its entries, even in an index whose build has not got that far.
  const indexes = state.catalog.inSpace(space)?.indexes.filter(({ builder }) => !builder) ?? [];
  return {
    documents: rows('documents', 'key', space),
    entries: indexes.map((index) => rows('entries', 'value', index.space)),
  };
}

/** Each node purges dropped data, and batches recent keys, in its own time. */
function sharedStateOf({ replica }: Node) {
  runToEnd(replica.checkpoint());
  const rows = replica.store.sharedState().maps as [kind: string, key: unknown, value: Buffer][];
  const compared = rows.filter(([kind]) => !['recent', 'abandoned', 'multikey'].includes(kind));
  const entries = compared.map(([kind, key, value]) => [`${kind} ${key}`, decode(value)]);
  return decode(Buffer.from(encode(Object.fromEntries(entries))));
}
