import type { Timestamp } from 'mongodb';
import { HEALTH_PROBE } from '../../daemon/system/health-probe.js';
import { createClient, hangUp } from '../client/connection.js';
import { isUnavailable } from '../failure.js';
import type { Columns } from '../output/result.js';
import { formatTime } from '../units.js';
import { Admin, type NodeHealth, type VoterCounts } from './admin.js';

/** Shorter than usual, because the nodes have just been given that long to answer. */
const SELECTION_TIMEOUT_MS = 2000;

/** What a node that has lost its majority says. */
export interface SurvivorReport {
  clusterId: string;
  /** The node that answered, and the cluster time of the last record that it has applied. */
  node: string;
  appliedTime: Timestamp;
  voters?: VoterCounts;
  nodes: NodeHealth[];
}

/** Undefined if no node of the URI is running. */
export async function askSurvivors(uri: string): Promise<SurvivorReport | undefined> {
  // The URI's own name for the application would win over the option, and a probe is never told of a replica set.
  const bare = uri.replace(/(?<=[?&])(appName|replicaSet)=[^&]*&?/gi, '').replace(/[?&]$/, '');
  const client = await createClient(bare, { appName: HEALTH_PROBE, serverSelectionTimeoutMS: SELECTION_TIMEOUT_MS });
  try {
    return await new Admin(await client.connect()).run<SurvivorReport>({ teselaHealth: 1 });
  } catch (error) {
    if (isUnavailable(error)) return undefined;
    throw error;
  } finally {
    await hangUp(client);
  }
}

const stateOf = ({ isAnswering, hasMajority }: NodeHealth) =>
  isAnswering ? (hasMajority ? 'live' : 'cut-off') : 'down';

export const SURVIVOR_COLUMNS: Columns<NodeHealth> = {
  id: (node) => node.id,
  address: (node) => node.address,
  state: stateOf,
  etcd: (node) => node.etcd,
  version: (node) => node.version ?? '-',
  zone: (node) => node.zone ?? '-',
};

/** For `--json`. */
export function toSurvivorResult({ clusterId, node, appliedTime, voters, nodes }: SurvivorReport) {
  const problems = [
    `${node} is not serving. The last change that it has is from ${formatTime(appliedTime.t)}.`,
    ...nodes
      .filter(({ isAnswering }) => !isAnswering)
      .map(({ id, address }) => `${id} (${address}) does not answer ${node}.`),
    ...nodes.flatMap(({ id, memberFault }) => (memberFault ? `${id}'s etcd member cannot run: ${memberFault}.` : [])),
    ...(voters && voters.ready < voters.wanted
      ? [`Voters that can reach a majority: ${voters.ready} of the ${voters.wanted} wanted.`]
      : []),
  ];
  return {
    health: 'unavailable',
    problems,
    clusterId,
    node,
    voters,
    nodes: nodes.map((each) => ({ ...each, state: stateOf(each) })),
  };
}
