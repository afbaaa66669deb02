import type { Logger } from 'pino';
import { runToEnd } from '../../engine/base/time/sliced.js';
import { hasState } from '../../engine/cluster/catch-up.js';
import { Replica } from '../../engine/storage/apply/replica.js';
import type { Mark } from '../../engine/storage/journal/journal.js';
import type { AddressFlags } from '../cluster/addresses.js';
import type { ClusterFile } from '../cluster/cluster-file.js';
import type { ExternalEtcdFlags } from '../cluster/external-etcd.js';
import type { DataDirectory } from '../data-directory.js';
import { EmbeddedJournal } from '../journal/embedded.js';
import { type Backbone, FIRST_NODE, newClusterId, openSingle } from './backbone.js';

/** What the operator typed about the node's place among others. */
export interface ClusterFlags extends AddressFlags {
  readonly port?: number | undefined;
  readonly found: boolean;
  readonly avoidsLeading: boolean;
  readonly joinToken?: string | undefined;
  readonly etcd: ExternalEtcdFlags;
}

/** Opens what the directory was last run on or, if the flags ask, makes it part of a cluster. */
export async function chooseBackbone(
  directory: DataDirectory,
  isMember: boolean,
  clients: ClusterFile['clients'],
  flags: ClusterFlags,
  log: Logger,
): Promise<Backbone> {
  const joins = flags.joinToken !== undefined;
  if (!isMember && !flags.found && !joins) {
    const { advertise, peerPort, etcdPort, etcdPeerPort, etcd } = flags;
    if ([advertise, peerPort, etcdPort, etcdPeerPort, ...Object.values(etcd)].some((flag) => flag !== undefined)) {
      throw new Error('--advertise, --peer-port and the --etcd flags are for a cluster. Add --cluster or --join.');
    }
    return openSingle(directory.journalPath);
  }
  if (!isMember && joins && hasState(directory.statePath)) {
    throw new Error(
      `${directory.path} holds a single node's data, which joining would replace. ` +
        'Join with an empty --data-dir, or make this node the first of a cluster with --cluster.',
    );
  }
  const base = isMember || joins ? 0 : await settleOwnJournal(directory);
  // gRPC and X.509 are slow to load, and a single node needs neither.
  const { openCluster } = await import('../cluster/open.js');
  const picksFreePorts = flags.port === 0;
  const backbone = await openCluster({ ...flags, dataDir: directory.path, clients, picksFreePorts, base, log });
  EmbeddedJournal.remove(directory.journalPath);
  return backbone;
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
    replica.checkpoint();
    return replica.saved.position;
  } finally {
    await journal.close();
    replica.store.close();
  }
}
