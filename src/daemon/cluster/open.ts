import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { syncDirectory } from '../../engine/base/files.js';
import { FIRST_NODE, type Roles } from '../backbone/backbone.js';
import { type EtcdExecutable, findEtcd } from '../etcd/executable.js';
import { hasMemberData } from '../etcd/member-fault.js';
import { relocateMember } from '../etcd/membership.js';
import { replaceFile } from '../system/replace-file.js';
import { fingerprintOf, loadAuthority, ownAuthority, saveAuthority } from '../tls/identity.js';
import { type Addresses, type AddressFlags, chooseAddresses, requireFreePorts } from './addresses.js';
import { applyToJoin } from './admission.js';
import { ClusterBackbone } from './cluster-backbone.js';
import {
  type ClusterFile,
  clusterDirectory,
  etcdDirectory,
  readClusterFile,
  removedError,
  writeClusterFile,
} from './cluster-file.js';
import { chooseExternalEtcd, type ExternalEtcdFlags } from './external-etcd.js';
import { beginJournal } from './founding.js';
import { type Invitation, parseToken } from './invitation.js';
import { guard, Links } from './links.js';
import { endpointsOf, Roster } from './roster.js';

export interface ClusterOptions extends AddressFlags {
  readonly dataDir: string;
  readonly clients: ClusterFile['clients'];
  /** Whether the system chose the clients' port, in which case it chooses the others too. */
  readonly picksFreePorts: boolean;
  readonly joinToken?: string | undefined;
  readonly etcd: ExternalEtcdFlags;
  /** The position at which this directory's own journal ends, should it now found a cluster. */
  readonly base: number;
  readonly avoidsLeading?: boolean | undefined;
  /** How long a voter may be down before a spare node takes its seat. */
  readonly absenceMsMax?: number | undefined;
  readonly log: Logger;
}

/** Opens the cluster that the directory belongs to. If there is none, joins the token's, or else founds one. */
export async function openCluster(options: ClusterOptions): Promise<ClusterBackbone> {
  const invitation = options.joinToken === undefined ? undefined : parseToken(options.joinToken);
  const last = readClusterFile(options.dataDir);
  if (last) checkRestart(options, last, invitation);

  const runsEtcd = last ? !last.externalEtcd : (invitation?.runsEtcd ?? !options.etcd.urls);
  if (runsEtcd && Object.values(options.etcd).some(Boolean)) {
    throw new Error('The nodes of this cluster run etcd themselves, so --etcd and its TLS flags do not apply.');
  }
  const executable = runsEtcd ? await findEtcd() : undefined;
  const addresses = await chooseAddresses(options, options.picksFreePorts ? 0 : options.clients.port, last?.addresses);
  await requireFreePorts(addresses, runsEtcd);

  if (last) return resume(options, last, addresses, executable);
  if (invitation) return resume(options, await enter(options, invitation, addresses), addresses, executable);
  return found(options, addresses, executable);
}

function checkRestart({ dataDir }: ClusterOptions, last: ClusterFile, invitation: Invitation | undefined): void {
  if (last.stage === 'removed') throw removedError(last.nodeId, dataDir);
  if (invitation && invitation.authority !== fingerprintOf(loadAuthority(clusterDirectory(dataDir)).cert)) {
    throw new Error(`${dataDir} belongs to another cluster than the token's. Join with an empty --data-dir.`);
  }
  if (last.nodes.length === 1 && !last.externalEtcd && !hasMemberData(etcdDirectory(dataDir))) {
    throw new Error(
      `${etcdDirectory(dataDir)} has lost its data, which was the only copy of the journal. ` +
        'Put it back, or make a new node from what this one had saved, with `tesela recover`.',
    );
  }
}

/** Until the last line the directory is still a single node's, and whatever an earlier try left is discarded. */
async function found(options: ClusterOptions, addresses: Addresses, executable?: EtcdExecutable) {
  const { dataDir, clients, base } = options;
  const externalEtcd = executable ? undefined : chooseExternalEtcd(options.etcd);
  const applicant = nameDirectory(dataDir);
  rmSync(etcdDirectory(dataDir), { recursive: true, force: true });
  await ownAuthority(clusterDirectory(dataDir));

  const founder = { id: FIRST_NODE, ...endpointsOf(addresses, !externalEtcd) };
  const roles: Roles = executable ? { [FIRST_NODE]: 'voter' } : {};
  const known = { nodeId: FIRST_NODE, clients, addresses, externalEtcd, nodes: [founder], roles };
  const links = await Links.open({ ...options, ...known, executable });
  return guard(links, async () => {
    await (links.seat ? links.seat.found() : links.checkExternalVersions());
    const file: ClusterFile = {
      ...known,
      stage: 'member',
      origin: await beginJournal(links.etcd, founder, base, applicant),
    };
    writeClusterFile(dataDir, file);
    return new ClusterBackbone(file, links, options);
  });
}

/** Spends the invitation, and remembers what it bought. */
async function enter(options: ClusterOptions, invitation: Invitation, addresses: Addresses): Promise<ClusterFile> {
  const { dataDir, clients } = options;
  const { authority, externalEtcdUrls, ...admitted } = await applyToJoin(invitation, {
    secret: invitation.secret,
    applicant: nameDirectory(dataDir),
    endpoints: endpointsOf(addresses, invitation.runsEtcd),
  });
  rmSync(etcdDirectory(dataDir), { recursive: true, force: true });
  saveAuthority(clusterDirectory(dataDir), authority);
  const externalEtcd = externalEtcdUrls && { urls: externalEtcdUrls };
  const file: ClusterFile = { ...admitted, stage: 'admitted', clients, addresses, externalEtcd, roles: {} };
  writeClusterFile(dataDir, file);
  return file;
}

/** Starts a node that the cluster knows, first finishing its join or its change of address. */
async function resume(options: ClusterOptions, last: ClusterFile, addresses: Addresses, executable?: EtcdExecutable) {
  const { dataDir, clients } = options;
  const { nodeId } = last;
  const endpoints = endpointsOf(addresses, executable !== undefined);
  const hasMoved = !isDeepStrictEqual(endpoints, endpointsOf(last.addresses, executable !== undefined));
  if (hasMoved && last.nodes.length > 1) {
    const { advertisedHost, peerPort, etcdPort, etcdPeerPort } = last.addresses;
    throw new Error(
      `The other nodes know ${nodeId} at ${advertisedHost}, on ports ${peerPort}, ${etcdPort} and ${etcdPeerPort}. ` +
        'Start it there. To move a node, join a new one and remove this one.',
    );
  }
  const externalEtcd = last.externalEtcd && chooseExternalEtcd(options.etcd, last.externalEtcd);
  let file: ClusterFile = { ...last, clients, addresses, externalEtcd };

  const links = await Links.open({ ...options, ...file, executable });
  const backbone = await guard(links, async () => {
    if (links.seat) links.seat.resume();
    else await links.checkExternalVersions();
    if (hasMoved) {
      if (endpoints.etcd) await relocateMember(links.etcd, endpoints.etcd.peerUrl);
      file = { ...file, nodes: await new Roster(links.etcd, file.origin.identity, nodeId).relocate(nodeId, endpoints) };
    }
    writeClusterFile(dataDir, file);
    return new ClusterBackbone(file, links, options);
  });
  if (last.stage === 'admitted') await guard(backbone, () => backbone.finishJoining());
  return backbone;
}

/** A lasting random name, by which an interrupted join or founding is known when it is run again. */
function nameDirectory(dataDir: string): string {
  const path = join(clusterDirectory(dataDir), 'name');
  if (!existsSync(path)) {
    mkdirSync(clusterDirectory(dataDir), { recursive: true, mode: 0o700 });
    syncDirectory(dataDir);
    replaceFile(path, randomUUID());
  }
  return readFileSync(path, 'utf8');
}
