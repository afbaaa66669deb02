import { Doc } from '../../../engine/base/bson/document.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import type { CollectionUsage } from '../../statistics/command-statistics.js';
import type { Usage } from '../../statistics/latency.js';

/** Each takes some 450 bytes, and all must fit one reply. */
const COLLECTIONS_MAX = 20_000;

const totalMsOf = ({ reads, writes }: CollectionUsage): number => reads.totalMs + writes.totalMs;

const counter = ({ totalMs, count }: Pick<Usage, 'totalMs' | 'count'>): Doc =>
  Doc.from({ time: BigInt(Math.round(1000 * totalMs)), count: BigInt(count) });

const describe = (usage: CollectionUsage): Doc =>
  Doc.from({
    total: counter({ totalMs: totalMsOf(usage), count: usage.reads.count + usage.writes.count }),
    readLock: counter(usage.reads),
    writeLock: counter(usage.writes),
    queries: counter(usage.query),
    getmore: counter(usage.getmore),
    insert: counter(usage.insert),
    update: counter(usage.update),
    remove: counter(usage.delete),
    commands: counter(usage.command),
  });

/** The time that this node's commands have spent on each collection, which is what `mongotop` shows. */
export const top: WireCommand = {
  privileges: onCluster('top'),
  adminOnly: true,
  async run({ fields, gateway, operation }) {
    fields.finish();
    const busiest = [...gateway.statistics.byCollection].sort(([, a], [, b]) => totalMsOf(b) - totalMsOf(a));
    const totals: [string, Doc][] = [];
    for (const [namespace, usage] of busiest.slice(0, COLLECTIONS_MAX)) {
      totals.push([namespace, describe(usage).detach()]);
      if (operation.mustPause) await operation.yield();
    }
    return { totals: Doc.of([['note', 'all times in microseconds'], ...totals]) };
  },
};
