import type { Logger } from 'pino';
import { runToEnd } from '../engine/base/structures/sliced.js';
import { hasState } from '../engine/cluster/catch-up.js';
import { Replica } from '../engine/storage/apply/replica.js';
import type { Mark } from '../engine/storage/journal/journal.js';
import { type Backbone, type ClientsCertificate, FIRST_NODE, newClusterId } from './backbone/backbone.js';
import { openSingle } from './backbone/single.js';
import type { AddressFlags } from './cluster/addresses.js';
import { type ClusterFile, checkNotJoining, markJoining, readClusterFile } from './cluster/cluster-file.js';
import type { ExternalEtcdFlags } from './cluster/external-etcd.js';
import type { SeedFlags } from './cluster/joining/seeds.js';
import type { DataDirectory } from './data-directory.js';
import { EmbeddedJournal } from './journal/embedded.js';

/** What the operator typed about the node's place among others. */
export interface ClusterFlags extends AddressFlags {
  readonly port?: number | undefined;
  readonly found: boolean;
  readonly avoidsLeading: boolean;
  readonly joinToken?: string | undefined;
  readonly seeds?: SeedFlags | undefined;
  readonly zone?: string | undefined;
  readonly etcd: ExternalEtcdFlags;
}

interface BackboneOptions extends ClusterFlags {
  readonly clients: ClusterFile['clients'];
  readonly certificate: ClientsCertificate;
  readonly version: string;
  readonly signal: AbortSignal;
  readonly log: Logger;
}

/** Opens what the directory was last run on or, if the flags ask, makes it part of a cluster. */
export async function chooseBackbone(directory: DataDirectory, options: BackboneOptions): Promise<Backbone> {
  const dataDir = directory.path;
  const isMember = readClusterFile(dataDir) !== undefined;
  const joins = options.joinToken !== undefined || options.seeds !== undefined;
  if (!isMember && !options.found && !joins) {
    const { advertise, peerPort, etcdPort, etcdPeerPort, zone, etcd } = options;
    if (
      [advertise, peerPort, etcdPort, etcdPeerPort, zone, ...Object.values(etcd)].some((flag) => flag !== undefined)
    ) {
      throw new Error(
        '--advertise, --peer-port, --zone and the --etcd flags are for a cluster. Add --seeds, --cluster or --join.',
      );
    }
    checkNotJoining(dataDir);
    return openSingle(directory.journalPath, options.certificate, options.version);
  }
  const hasData = !isMember && (hasState(directory.statePath) || directory.journalBytes > 0);
  if (hasData && options.joinToken !== undefined) {
    throw new Error(
      `${dataDir} holds a single node's data, which joining would replace. ` +
        'Join with an empty --data-dir, or make this node the first of a cluster with --cluster.',
    );
  }
  if (!isMember && joins) markJoining(dataDir);
  // gRPC and X.509 are slow to load, and a single node needs neither.
  const { openCluster } = await import('./cluster/open.js');
  const [picksFreePorts, settleJournal] = [options.port === 0, () => settleOwnJournal(directory)];
  const backbone = await openCluster({ ...options, dataDir, picksFreePorts, hasData, settleJournal });
  EmbeddedJournal.remove(directory.journalPath);
  return backbone;
}

/**
 * Throws if the directory is of format 1 and its cluster still runs the release that made it. This comes before the
 * directory is opened, so that the node can be started with that release again.
 */
export async function checkUpgrade(membership: ClusterFile | undefined): Promise<void> {
  if (membership?.roster.serial !== 0) return;
  const { checkReleases } = await import('./cluster/releases.js');
  await checkReleases(membership.roster.nodes.filter(({ id }) => id !== membership.nodeId));
}

/** Only etcd gives a record a revision. Going on alone from there would fork the cluster's history. */
export function checkWasAlone({ revision }: Mark, directory: DataDirectory): void {
  if (revision === 0) return;
  throw new Error(
    `${directory.path} holds a cluster's data but has lost cluster/cluster.json. ` +
      'Put that file back, or remove the node and join again with an empty --data-dir.',
  );
}

/** Applies and saves all of the embedded journal, so that etcd can carry on from the position that it returns. */
async function settleOwnJournal(directory: DataDirectory): Promise<number> {
  directory.checkStoreIsThere();
  const replica = new Replica(FIRST_NODE, directory.statePath, newClusterId(), { event() {}, step() {}, record() {} });
  const journal = new EmbeddedJournal(directory.journalPath);
  try {
    checkWasAlone(replica.saved, directory);
    journal.follow(replica.saved, {
      deliver(entries) {
        for (const entry of entries) runToEnd(replica.apply(entry));
      },
      stranded() {},
      failed(error) {
        throw error;
      },
    });
    runToEnd(replica.checkpoint());
    return replica.saved.position;
  } finally {
    await journal.close();
    replica.store.close();
  }
}
