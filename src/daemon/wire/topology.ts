import { hostname } from 'node:os';
import { Doc, type Fields } from '../../engine/base/bson/document.js';
import { dateAt } from '../../engine/base/bson/value.js';
import { toTimestamp } from '../../engine/base/time/cluster-time.js';
import type { LocalCore } from '../../engine/cluster/core.js';
import type { Topology } from '../../engine/storage/journal/record.js';
import type { Member } from '../../engine/storage/state/members.js';
import { formatAddress, hostOf, isWildcard } from '../system/hosts.js';
import type { Connection } from './connection.js';

// What a node tells drivers that it is. Any node takes any request either way, so a driver that is wrong about the
// primary loses nothing, and no election is needed: every node names the same one from the journal.

export const SET_NAME = 'tesela';

const BY_CONNECTION = new WeakMap<Connection, Topology>();

/** A connection keeps the answer that it first had, because a driver discards a server that changes its kind. */
export function topologyFor({ connection, core }: { connection: Connection; core: LocalCore }): Topology {
  const topology = BY_CONNECTION.get(connection) ?? core.state.head.settings.topology ?? 'router';
  BY_CONNECTION.set(connection, topology);
  return topology;
}

/** The address at which a driver reaches a node. Only a single node records a wildcard, so that means this machine. */
export function addressOf({ address }: Member): string {
  const url = new URL(`mongodb://${address}`);
  return isWildcard(hostOf(url)) ? formatAddress(hostname(), Number(url.port)) : address;
}

export const ownAddress = ({ state, nodeId }: LocalCore): string => addressOf(state.members.get(nodeId) as Member);

export function primaryOf({ state: { members } }: LocalCore): Member | undefined {
  const live = members.list().filter((member) => members.isLive(member));
  return live.find(({ avoidsLeading }) => !avoidsLeading) ?? live[0];
}

export const opTimeOf = ({ replica }: LocalCore): Doc => Doc.from({ ts: toTimestamp(replica.time), t: 1n });

/** Changes whenever drivers should hear of the replica set again. */
export const membershipKey = (core: LocalCore): string =>
  [primaryOf(core)?.id, ...core.state.members.list().map(({ address }) => address)].join(' ');

/** The part of `hello` that describes a member of a replica set. */
export function describeMember(core: LocalCore): { isPrimary: boolean; fields: Fields } {
  const primary = primaryOf(core);
  const isPrimary = primary?.id === core.nodeId;
  const [opTime, date] = [opTimeOf(core), dateAt(core.state.head.wallMs)];
  const fields = {
    secondary: !isPrimary,
    setName: SET_NAME,
    hosts: core.state.members.list().map(addressOf),
    primary: primary && addressOf(primary),
    me: ownAddress(core),
    lastWrite: Doc.from({ opTime, lastWriteDate: date, majorityOpTime: opTime, majorityWriteDate: date }),
  };
  return { isPrimary, fields };
}
