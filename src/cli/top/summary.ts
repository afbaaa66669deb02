import type { ClusterStatus } from '../admin/admin.js';
import { describeItems, problemsOf } from '../admin/problems.js';
import { paint, printable } from '../output/terminal.js';
import { formatCount, formatDuration, formatElapsed, formatNumber, formatSize, formatTime } from '../units.js';

const LABEL_COLUMNS = 9;
const BARS = '▁▂▃▄▅▆▇█';
/** Holds `1,000,000/s` twice, so the sparklines keep their place as the rates change. */
const RATE_COLUMNS = 11;

/** The latest samples, against the highest of them. Only a zero is a dot, so that a trickle still shows. */
export function sparkline(samples: readonly number[], columns: number): string {
  const shown = samples.slice(Math.max(0, samples.length - columns));
  const peak = Math.max(...shown);
  const barOf = (sample: number) => BARS[Math.ceil((BARS.length * sample) / peak) - 1] ?? '·';
  return shown.map(barOf).join('').padStart(columns);
}

function formatRate(samples: readonly number[], columns: number): string {
  const width = Math.max(1, columns - 2 * RATE_COLUMNS - ' peak '.length - 1);
  const rate = (count: number) => `${formatNumber(count)}/s`;
  return [
    rate(samples.at(-1) ?? 0).padEnd(RATE_COLUMNS),
    paint(process.stdout, 'cyan', sparkline(samples, width)),
    paint(process.stdout, 'dim', `peak ${rate(Math.max(0, ...samples.slice(-width)))}`),
  ].join(' ');
}

function formatHealth(status: ClusterStatus): string {
  const { nodes, mode } = status;
  const problems = problemsOf(status);
  if (problems.length > 0) return `${paint(process.stdout, 'yellow', 'degraded')}: ${printable(problems.join(' '))}`;
  const live = nodes.filter((node) => node.state === 'live').length;
  const members = mode === 'single' ? 'a single node' : `${live} of ${formatCount(nodes.length, 'node')} live`;
  return `${paint(process.stdout, 'green', 'healthy')}, ${members}`;
}

function formatReplicas(status: ClusterStatus): string {
  const { replicas, balancer } = status.replication;
  const moving = describeItems(status, 'moving');
  return `${replicas} wanted; balancer ${balancer ? 'on' : 'off'}; moving ${moving || 'nothing'}`;
}

function formatHistory({ history }: ClusterStatus): string {
  const { oldestTime, newestTime, retentionSeconds, imageRetentionSeconds } = history;
  const kept = (seconds: number) => formatDuration(seconds * 1000);
  const images =
    imageRetentionSeconds && imageRetentionSeconds < retentionSeconds
      ? `, images for ${kept(imageRetentionSeconds)}`
      : '';
  const span = formatElapsed((newestTime.t - oldestTime.t) * 1000);
  return `${span}, back to ${formatTime(oldestTime.t)}; kept for ${kept(retentionSeconds)}${images}`;
}

function formatDisk({ history, disk }: ClusterStatus): string {
  const uses = {
    free: disk.freeBytes,
    data: disk.documentBytes,
    history: history.bytes,
    images: history.imageBytes,
    journal: disk.journalBytes,
  };
  return Object.entries(uses)
    .filter(([use, bytes]) => bytes > 0 || use === 'free' || use === 'history')
    .map(([use, bytes]) => `${formatSize(bytes)} ${use}`)
    .join(', ');
}

/** The lines above the tables, for a terminal of this width. */
export function summaryLines(status: ClusterStatus, columns: number): string[] {
  const { clusterId, node, version, rates } = status;
  const lines = {
    Health: `${formatHealth(status)} ${paint(process.stdout, 'dim', printable(`· ${clusterId} via ${node} · Tesela ${version}`))}`,
    ...(status.mode === 'cluster' && { Replicas: formatReplicas(status) }),
    Commits: formatRate(rates.commitsPerSecond, columns - LABEL_COLUMNS),
    Events: formatRate(rates.eventsPerSecond, columns - LABEL_COLUMNS),
    History: formatHistory(status),
    Disk: formatDisk(status),
  };
  return Object.entries(lines).map(
    ([label, text]) => `${paint(process.stdout, 'bold', label.padEnd(LABEL_COLUMNS))}${text}`,
  );
}
