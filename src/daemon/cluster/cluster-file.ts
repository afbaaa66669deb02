import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { syncDirectory } from '../../engine/base/files.js';
import { checkFormat } from '../../engine/base/format.js';
import type { NodeId } from '../../engine/base/peers.js';
import type { Exposure } from '../access/exposure.js';
import { clusterDirectory, type Roles } from '../backbone/backbone.js';
import type { JournalOrigin } from '../etcd/journal.js';
import { replaceFile } from '../system/replace-file.js';
import { loadAuthority } from '../tls/authority.js';
import { fingerprintOf } from '../tls/credential.js';
import type { Addresses } from './addresses.js';
import type { ExternalEtcd } from './external-etcd.js';
import { type Roster, type RosterNode, upgradeRoster } from './roster.js';

const FORMAT = 2;

/** A directory in one of these stages never runs again. */
export type FinalStage = 'removed' | 'replaced' | 'forked';

/** A node's sealed statement that it has saved the roster with this serial number. */
export interface Receipt {
  readonly serial: number;
  readonly seal: string;
}

/** All that a node needs to start again without flags, and without waiting for the other nodes. */
export interface ClusterFile {
  readonly nodeId: NodeId;
  /** `admitted` lasts from the node's entry in the roster until etcd's voters have made room for it. */
  readonly stage: 'admitted' | 'member' | FinalStage;
  /** Where and how it last served clients. */
  readonly clients: Exposure & { readonly port: number };
  readonly addresses: Addresses;
  readonly zone?: string | undefined;
  readonly origin: JournalOrigin;
  /** Of the cluster's first authority. Invitations name the cluster by it, so it stays through rotations. */
  readonly fingerprint: string;
  /** Absent when the nodes run etcd themselves. */
  readonly externalEtcd?: ExternalEtcd | undefined;
  /** As last seen. Its serial number is 0 until the cluster has been upgraded from format 1. */
  readonly roster: Roster;
  /** The nodes that have an etcd member, as last seen. */
  readonly roles: Roles;
  /** The latest receipt from each of the other nodes. */
  readonly receipts: Readonly<Record<NodeId, Receipt>>;
}

export const etcdDirectory = (dataDir: string): string => join(dataDir, 'etcd');

const pathIn = (dataDir: string) => join(clusterDirectory(dataDir), 'cluster.json');
const markerIn = (dataDir: string) => join(clusterDirectory(dataDir), 'joining');

export function finalError(stage: FinalStage, nodeId: NodeId, dataDir: string): Error {
  const reasons = {
    removed: `${nodeId} was removed from its cluster. To return, delete ${dataDir} and join again.`,
    replaced:
      `${dataDir} is a former disk of ${nodeId}, which has since come back with an empty one. ` +
      'It is no longer part of the cluster, and can be deleted.',
    forked:
      `${dataDir} is an old image of ${nodeId}'s disk, and has forked the cluster, which carries on without it. ` +
      'Its files are kept, and `tesela recover` can read whatever was written to the fork. ' +
      `To bring the node back, start it with --seeds and an empty --data-dir, or remove ${nodeId} and join again.`,
  };
  return new Error(reasons[stage]);
}

/** A directory belongs to a cluster from the moment that this file exists. */
export function readClusterFile(dataDir: string): ClusterFile | undefined {
  const path = pathIn(dataDir);
  if (!existsSync(path)) return undefined;
  let stored: ClusterFile & { format: number; nodes: RosterNode[] };
  try {
    stored = JSON.parse(readFileSync(path, 'utf8'));
  } catch (error) {
    throw new Error(`Cannot read ${path}: ${(error as Error).message}. Remove this node, and join it again.`);
  }
  const { format, nodes, ...file } = stored;
  checkFormat(path, format, FORMAT);
  if (format === FORMAT) return file;
  const { cert } = loadAuthority(clusterDirectory(dataDir));
  return { ...file, fingerprint: fingerprintOf(cert), roster: upgradeRoster(nodes, cert), receipts: {} };
}

export function writeClusterFile(dataDir: string, file: ClusterFile): void {
  replaceFile(pathIn(dataDir), `${JSON.stringify({ format: FORMAT, ...file }, null, 2)}\n`);
}

/** A lasting random name for the directory, by which an interrupted join or founding is known when it is run again. */
export function nameDirectory(dataDir: string): string {
  const path = join(clusterDirectory(dataDir), 'name');
  if (!existsSync(path)) {
    mkdirSync(clusterDirectory(dataDir), { recursive: true, mode: 0o700 });
    syncDirectory(dataDir);
    replaceFile(path, randomUUID());
  }
  return readFileSync(path, 'utf8');
}

/** Notes that the directory is meant for a cluster, so that it never serves alone if it fails to get in. */
export function markJoining(dataDir: string): void {
  nameDirectory(dataDir);
  replaceFile(markerIn(dataDir), '');
}

export const unmarkJoining = (dataDir: string): void => rmSync(markerIn(dataDir), { force: true });

export function checkNotJoining(dataDir: string): void {
  if (!existsSync(markerIn(dataDir))) return;
  throw new Error(
    `${dataDir} was to join a cluster and has not, so it does not serve alone. Give --seeds or --join again. ` +
      `To run it as a single node after all, delete ${markerIn(dataDir)}.`,
  );
}
