import { timestampJson } from '../ejson/timestamp.js';
import { tabbedLines } from '../output/result.js';
import { printable } from '../output/terminal.js';
import { formatTime } from '../units.js';
import { NODE_COLUMNS } from './columns.js';
import { toConsumerResult } from './consumers.js';
import type { Overview } from './overview.js';
import { problemsOf } from './problems.js';
import { toStreamResult } from './streams.js';

/** `range list`, `stream list` and `consumer list` have the rest. */
export const LISTED_ROWS_MAX = 10;

/** For `--json`. */
export function toStatusResult({ status, streams, streamCount, consumers }: Overview) {
  const { version, clusterId, mode, node, nodes, history, disk, rates, collections, ranges, replication } = status;
  const problems = problemsOf(status);
  return {
    health: problems.length > 0 ? 'degraded' : 'healthy',
    problems,
    version,
    clusterId,
    mode,
    node,
    nodes,
    voters: status.voters,
    history: {
      ...history,
      oldestTime: timestampJson(history.oldestTime),
      newestTime: timestampJson(history.newestTime),
    },
    disk,
    commitsPerSecond: rates.commitsPerSecond.at(-1) ?? 0,
    eventsPerSecond: rates.eventsPerSecond.at(-1) ?? 0,
    collections,
    ranges,
    replication,
    streams: streamCount,
    slowestStreams: streams?.slice(0, LISTED_ROWS_MAX).map(toStreamResult),
    consumers: consumers.length,
    slowestConsumers: consumers.slice(0, LISTED_ROWS_MAX).map(toConsumerResult),
  };
}

/** For a pipe: a name and a whole value on each line, named as in the JSON. */
export function formatFacts(overview: Overview): string {
  const { nodes, voters, history, disk, problems, replication, slowestStreams, slowestConsumers, ...summary } =
    toStatusResult(overview);
  const { oldestTime, newestTime } = overview.status.history;
  const window = { oldestTime: formatTime(oldestTime.t), newestTime: formatTime(newestTime.t) };
  const linesOf = (prefix: string, facts: object): string[] =>
    Object.entries(facts).map(([name, value]) => `${prefix}${name}\t${printable(String(value ?? 'off'))}`);
  return [
    ...linesOf('', summary),
    ...problems.flatMap((problem) => linesOf('', { problems: problem })),
    ...linesOf('voters.', voters ?? {}),
    ...linesOf('history.', { ...history, ...window }),
    ...linesOf('disk.', disk),
    ...linesOf('replication.', { replicas: replication.replicas, balancer: replication.balancer }),
    ...linesOf('replication.ranges.', replication.ranges),
    ...linesOf('replication.segments.', replication.segments),
    ...(slowestStreams?.[0] ? linesOf('slowestStreams.', { lagMs: slowestStreams[0].lagMs }) : []),
    ...(slowestConsumers[0] ? linesOf('slowestConsumers.', { lagMs: slowestConsumers[0].lagMs }) : []),
    ...tabbedLines(nodes, { name: () => 'nodes', ...NODE_COLUMNS }),
  ].join('\n');
}
