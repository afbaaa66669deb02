import { formatCount, formatElapsed } from '../units.js';
import type { ClusterStatus, NodeInfo, Replication } from './admin.js';

/** Less than the 30 days at which certificates are commonly renewed, so that one which is renewed never shows. */
const CERTIFICATE_WARNING_MS = 14 * 24 * 60 * 60_000;

/** Such as `2 ranges and 1 segment of history`, and empty if there are none. */
export function describeItems({ replication: { ranges, segments } }: ClusterStatus, which: keyof Replication): string {
  const ofRanges = ranges[which] > 0 ? [formatCount(ranges[which], 'range')] : [];
  const ofHistory = segments[which] > 0 ? [`${formatCount(segments[which], 'segment')} of history`] : [];
  return [...ofRanges, ...ofHistory].join(' and ');
}

/** Why the cluster is degraded. It is healthy if there is no reason. */
export function problemsOf(status: ClusterStatus, nowMs = Date.now()): string[] {
  const { nodes, node, writeRefusal, lostConsumers } = status;
  return [
    ...nodes.flatMap((each) => problemsOfNode(each, nowMs)),
    ...problemsOfRedundancy(status),
    lostConsumers > 0 &&
      `Fallen out of history: ${formatCount(lostConsumers, 'consumer')}; see \`tesela consumer list\`.`,
    writeRefusal && `${node}: ${writeRefusal}`,
  ].filter((problem) => typeof problem === 'string' && problem !== '') as string[];
}

function problemsOfNode(node: NodeInfo, nowMs: number) {
  const { id, address, state, runsOtherRelease, memberFault, certificateExpiresAt } = node;
  const leftMs = (certificateExpiresAt?.getTime() ?? Number.POSITIVE_INFINITY) - nowMs;
  return [
    state === 'down' && `${id} (${address}) is down.`,
    runsOtherRelease && `${id} runs another release of Tesela. Stop it, and start it with this one.`,
    memberFault && `${id}'s etcd member cannot run: ${memberFault}.`,
    leftMs <= 0 && `${id}'s certificate expired ${formatElapsed(-leftMs)} ago.`,
    leftMs > 0 && leftMs < CERTIFICATE_WARNING_MS && `${id}'s certificate expires in ${formatElapsed(leftMs)}.`,
  ];
}

function problemsOfRedundancy(status: ClusterStatus) {
  const {
    mode,
    voters,
    replication: { replicas, storingNodes },
  } = status;
  const ofItems = (label: string, which: keyof Replication) =>
    describeItems(status, which) && `${label}: ${describeItems(status, which)}.`;
  return [
    ofItems('Unavailable', 'unavailable'),
    ofItems('Under-replicated', 'underReplicated'),
    ofItems('All replicas in one zone', 'inOneZone'),
    // A single node has asked for no redundancy, whatever the setting.
    mode === 'cluster' &&
      storingNodes < replicas &&
      `${replicas} replicas are wanted, with ${formatCount(storingNodes, 'node')} to store them. Add nodes, or lower \`replicas\`.`,
    voters && voters.ready < voters.wanted && `Voters ready: ${voters.ready} of the ${voters.wanted} wanted.`,
  ];
}
