import type { Timestamp } from 'mongodb';
import { formatTable } from '../result.js';
import { paint, printable } from '../terminal.js';
import { formatCount, formatDuration, formatElapsed, formatSize, formatTime } from '../units.js';
import type { ClusterStatus } from './admin.js';
import { NODE_COLUMNS } from './columns.js';

const healthOf = ({ nodes }: ClusterStatus) => (nodes.some((node) => node.state === 'down') ? 'degraded' : 'healthy');

const toJson = ({ t, i }: Timestamp) => ({ $timestamp: { t, i } });

/** For `--json`. */
export function toStatusResult(status: ClusterStatus) {
  const { version, clusterId, mode, node, nodes, history, disk, collections, ranges, streams } = status;
  return {
    health: healthOf(status),
    version,
    clusterId,
    mode,
    node,
    nodes,
    history: { ...history, oldestTime: toJson(history.oldestTime), newestTime: toJson(history.newestTime) },
    disk,
    collections,
    ranges,
    streams,
  };
}

/** For a pipe: a name and a whole value on each line, named as in the JSON. */
export function formatFacts(status: ClusterStatus): string {
  const { nodes, history, disk, ...summary } = toStatusResult(status);
  const window = {
    oldestTime: formatTime(status.history.oldestTime.t),
    newestTime: formatTime(status.history.newestTime.t),
  };
  const linesOf = (prefix: string, facts: object): string[] =>
    Object.entries(facts).map(([name, value]) => `${prefix}${name}\t${printable(String(value ?? 'off'))}`);
  return [
    ...linesOf('', summary),
    ...linesOf('history.', { ...history, ...window }),
    ...linesOf('disk.', disk),
    formatTable(nodes, { name: () => 'nodes', ...NODE_COLUMNS }, process.stdout),
  ].join('\n');
}

/** For a terminal. */
export function formatOverview(status: ClusterStatus): string {
  const { nodes, history, disk } = status;
  const health = healthOf(status);
  const live = nodes.filter((node) => node.state === 'live').length;
  const members = status.mode === 'single' ? 'a single node' : `${live} of ${formatCount(nodes.length, 'node')} live`;
  const span = formatElapsed((history.newestTime.t - history.oldestTime.t) * 1000);
  const imageRetention = Math.min(history.imageRetentionSeconds ?? Number.POSITIVE_INFINITY, history.retentionSeconds);
  const lines = {
    Health: `${paint(process.stdout, health === 'healthy' ? 'green' : 'yellow', health)}, ${members}`,
    Cluster: printable(`${status.clusterId}, answered by ${status.node} (Tesela ${status.version})`),
    Data: `${formatCount(status.collections, 'collection')} in ${formatCount(status.ranges, 'range')}`,
    Streams: `${status.streams} open`,
    History: `${span}, back to ${formatTime(history.oldestTime.t)}; kept for ${formatDuration(history.retentionSeconds * 1000)}`,
    Images: `kept for ${formatDuration(imageRetention * 1000)}`,
    Disk: Object.entries({
      documents: disk.documentBytes,
      history: history.bytes,
      images: history.imageBytes,
      journal: disk.journalBytes,
      free: disk.freeBytes,
    })
      .map(([use, bytes]) => `${formatSize(bytes)} ${use}`)
      .join(', '),
  };
  return Object.entries(lines)
    .map(([label, text]) => `${paint(process.stdout, 'bold', label.padEnd(9))}${text}`)
    .join('\n');
}
