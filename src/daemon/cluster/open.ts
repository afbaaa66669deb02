import { rmSync } from 'node:fs';
import type { Logger } from 'pino';
import { type ClientsCertificate, clusterDirectory, FIRST_NODE, type Roles } from '../backbone/backbone.js';
import { type EtcdExecutable, findEtcd } from '../etcd/executable.js';
import { hasMemberData } from '../etcd/member-fault.js';
import { PeerNetwork } from '../peers/network.js';
import { isWildcard } from '../system/hosts.js';
import { loadAuthority, ownAuthority, saveAuthority } from '../tls/authority.js';
import { fingerprintOf } from '../tls/credential.js';
import { Identity } from '../tls/identity.js';
import { type Addresses, type AddressFlags, chooseAddresses, requireFreePorts } from './addresses.js';
import { ClusterBackbone } from './cluster-backbone.js';
import {
  type ClusterFile,
  etcdDirectory,
  finalError,
  nameDirectory,
  readClusterFile,
  unmarkJoining,
  writeClusterFile,
} from './cluster-file.js';
import { EtcdAccess } from './etcd-access.js';
import { chooseExternalEtcd, type ExternalEtcdFlags } from './external-etcd.js';
import { beginJournal } from './founding.js';
import { isRunningElsewhere } from './gossip.js';
import { type Invitation, parseInvitation } from './invitation.js';
import { type Admission, applyByInvitation } from './joining/application.js';
import { findOwnHost } from './joining/own-host.js';
import { type SeedFlags, Seeds } from './joining/seeds.js';
import { LocalView } from './local-view.js';
import { certificatesOf, endpointsOf, type Profile } from './roster.js';
import { foundingRoster, rosterOf } from './roster-store.js';

export interface ClusterOptions extends AddressFlags {
  readonly dataDir: string;
  readonly clients: ClusterFile['clients'];
  /** Whether the system chose the clients' port, in which case it chooses the others too. */
  readonly picksFreePorts: boolean;
  readonly joinToken?: string | undefined;
  readonly seeds?: SeedFlags | undefined;
  readonly zone?: string | undefined;
  readonly version?: string | undefined;
  readonly etcd: ExternalEtcdFlags;
  /** Whether the directory holds a single node's data. */
  readonly hasData?: boolean | undefined;
  /** Returns the position at which this directory's own journal ends. It is called only if the node founds a cluster. */
  settleJournal(): Promise<number>;
  readonly certificate?: ClientsCertificate | undefined;
  readonly avoidsLeading?: boolean | undefined;
  /** How long a voter may be down before a spare node takes its place. */
  readonly absenceMsMax?: number | undefined;
  /** Aborting it ends any wait for other nodes, with an error. */
  readonly signal: AbortSignal;
  readonly log: Logger;
}

/** What a node has made ready before it knows its place in a cluster. */
interface Start extends Omit<ClusterOptions, 'seeds'> {
  readonly addresses: Addresses;
  readonly executable: EtcdExecutable | undefined;
  readonly identity: Identity;
  readonly peers: PeerNetwork;
  readonly seeds: Seeds | undefined;
  profile(): Profile;
}

/** Opens the cluster that the directory belongs to. If there is none, joins the token's or the seeds', or founds one. */
export async function openCluster(options: ClusterOptions): Promise<ClusterBackbone> {
  const invitation = options.joinToken === undefined ? undefined : parseInvitation(options.joinToken);
  const last = readClusterFile(options.dataDir);
  if (last) await checkRestart(options.dataDir, last, invitation);
  const start = await prepare(options, last, invitation);
  return closingOnFailure(start.peers, async () => {
    await start.peers.listen(start.addresses.listenHost, start.addresses.peerPort);
    if (last) return resume(start, last);
    if (invitation) return resume(start, enter(start, await applyByInvitation(invitation, start.profile())));
    const own = { profile: start.profile(), hasData: options.hasData ?? false };
    const formation = await start.seeds?.form(own, start.peers, start.signal, start.log);
    if (formation && 'admission' in formation) return resume(start, enter(start, formation.admission));
    return found(start, formation?.founders ?? [own.profile]);
  });
}

async function checkRestart(dataDir: string, last: ClusterFile, invitation: Invitation | undefined): Promise<void> {
  if (last.stage !== 'admitted' && last.stage !== 'member') throw finalError(last.stage, last.nodeId, dataDir);
  if (invitation && invitation.authority !== last.fingerprint) {
    throw new Error(`${dataDir} belongs to another cluster than the token's. Join with an empty --data-dir.`);
  }
  if (last.roster.nodes.length === 1 && !last.externalEtcd && !hasMemberData(etcdDirectory(dataDir))) {
    throw new Error(
      `${etcdDirectory(dataDir)} has lost its data, which was the only copy of the journal. ` +
        'Put it back, or make a new node from what this one had saved, with `tesela recover`.',
    );
  }
  if (await isRunningElsewhere(last)) {
    throw new Error(
      `${dataDir} is a copy of ${last.nodeId}, which is running. To add a node, use an empty --data-dir.`,
    );
  }
}

async function prepare(options: ClusterOptions, last?: ClusterFile, invitation?: Invitation): Promise<Start> {
  const { dataDir, clients, version } = options;
  const runsEtcd = last ? !last.externalEtcd : (invitation?.runsEtcd ?? !options.etcd.urls);
  if (runsEtcd && Object.values(options.etcd).some(Boolean)) {
    throw new Error('The nodes of this cluster run etcd themselves, so --etcd and its TLS flags do not apply.');
  }
  const executable = runsEtcd ? await findEtcd() : undefined;
  const addresses = await addressesFor(options, last?.addresses);
  await requireFreePorts(addresses, runsEtcd);

  const directory = clusterDirectory(dataDir);
  const applicant = nameDirectory(dataDir);
  const inherited = last?.roster.serial === 0 ? { ...loadAuthority(directory), generation: 0 } : undefined;
  const identity = await Identity.open(directory, addresses.advertisedHost, inherited);
  const zone = options.zone ?? last?.zone;
  const profile = () => ({ ...endpointsOf(addresses, runsEtcd), applicant, ...identity.published, zone, version });
  const seeds = options.seeds && (await Seeds.open(options.seeds, addresses.peerPort - clients.port));
  return { ...options, addresses, executable, identity, peers: new PeerNetwork(identity), seeds, zone, profile };
}

/** With seeds, the addresses follow from the flags alone, since that is how the other nodes work them out. */
async function addressesFor(options: ClusterOptions, last: Addresses | undefined): Promise<Addresses> {
  const { seeds, clients, picksFreePorts, signal, log } = options;
  if (!seeds) return chooseAddresses(options, picksFreePorts ? 0 : clients.port, last);
  const findsOwnHost = options.advertise === undefined && isWildcard(clients.host);
  const advertise = findsOwnHost
    ? await findOwnHost(seeds.addresses, clients.port, last?.advertisedHost, signal, log)
    : options.advertise;
  return chooseAddresses({ ...options, host: clients.host, advertise }, clients.port);
}

/** Until the cluster file is written the directory is still a single node's, and what an earlier try left is discarded. */
async function found(start: Start, founders: readonly Profile[]): Promise<ClusterBackbone> {
  const { dataDir, clients, addresses, zone, executable, identity, log } = start;
  const externalEtcd = executable ? undefined : chooseExternalEtcd(start.etcd);
  const base = await start.settleJournal();
  rmSync(etcdDirectory(dataDir), { recursive: true, force: true });
  const authority = await ownAuthority(clusterDirectory(dataDir));
  const nodes = founders.map((profile, at) => ({ id: `n${at + 1}`, ...profile }));
  const roster = foundingRoster(nodes, authority);
  identity.trust(certificatesOf(roster));

  const etcd = new EtcdAccess({ ...start, nodeId: FIRST_NODE, externalEtcd });
  return closingOnFailure(etcd, async () => {
    await (etcd.member ? etcd.member.found() : etcd.checkExternalVersions());
    const roles: Roles = executable ? { [FIRST_NODE]: 'voter' } : {};
    const file: ClusterFile = {
      nodeId: FIRST_NODE,
      stage: founders.length > 1 ? 'admitted' : 'member',
      clients,
      addresses,
      zone,
      origin: await beginJournal(etcd.client, roster, base, nameDirectory(dataDir)),
      fingerprint: fingerprintOf(authority.cert),
      externalEtcd,
      roster: rosterOf(roster),
      roles,
      receipts: {},
    };
    log.info({ nodes: nodes.length }, 'founded a cluster');
    return run(start, file, etcd);
  });
}

/** Takes the place that the node has been given. */
function enter(start: Start, { authority, externalEtcdUrls, ...admitted }: Admission): ClusterFile {
  const { dataDir, clients, addresses, identity } = start;
  rmSync(etcdDirectory(dataDir), { recursive: true, force: true });
  saveAuthority(clusterDirectory(dataDir), authority);
  identity.countAs(admitted.roster.keyGeneration);
  const externalEtcd = externalEtcdUrls && { urls: externalEtcdUrls };
  const file = { ...admitted, stage: 'admitted', clients, addresses, externalEtcd, roles: {}, receipts: {} } as const;
  writeClusterFile(dataDir, file);
  return file;
}

/** Starts a node that the cluster knows. If it has a new address, it tells the others once it runs. */
async function resume(start: Start, last: ClusterFile): Promise<ClusterBackbone> {
  const { clients, addresses, zone } = start;
  const externalEtcd = last.externalEtcd && chooseExternalEtcd(start.etcd, last.externalEtcd);
  const file = { ...last, clients, addresses, zone, externalEtcd };
  const etcd = new EtcdAccess({ ...start, nodeId: file.nodeId, externalEtcd });
  return closingOnFailure(etcd, () => run(start, file, etcd));
}

async function run(start: Start, file: ClusterFile, etcd: EtcdAccess): Promise<ClusterBackbone> {
  const { dataDir, identity, signal, log } = start;
  writeClusterFile(dataDir, file);
  unmarkJoining(dataDir);
  const backbone = new ClusterBackbone({ ...start, etcd, view: new LocalView(dataDir, file, identity, log) });
  await closingOnFailure(backbone, () => backbone.start(signal));
  return backbone;
}

/** Closes what is open if a step of the start fails, so that the process can end. */
async function closingOnFailure<Result>(opened: { close(): unknown }, step: () => Promise<Result>): Promise<Result> {
  try {
    return await step();
  } catch (error) {
    await opened.close();
    throw error;
  }
}
