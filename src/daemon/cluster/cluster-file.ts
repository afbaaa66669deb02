import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkFormat } from '../../engine/base/format.js';
import type { NodeId } from '../../engine/base/peers.js';
import type { Exposure } from '../access/exposure.js';
import type { Roles } from '../backbone/backbone.js';
import type { JournalOrigin } from '../etcd/journal.js';
import { replaceFile } from '../system/replace-file.js';
import type { Addresses } from './addresses.js';
import type { ExternalEtcd } from './external-etcd.js';
import type { RosterNode } from './roster.js';

const FORMAT = 1;

/** All that a node needs to start again without flags, and without waiting for the other nodes. */
export interface ClusterFile {
  readonly nodeId: NodeId;
  /** `admitted` lasts from the use of an invitation until etcd's voters have made room for the node. */
  readonly stage: 'admitted' | 'member' | 'removed';
  /** Where and how it last served clients. */
  readonly clients: Exposure & { readonly port: number };
  readonly addresses: Addresses;
  readonly origin: JournalOrigin;
  /** Absent when the nodes run etcd themselves. */
  readonly externalEtcd?: ExternalEtcd | undefined;
  /** The roster as last seen. */
  readonly nodes: readonly RosterNode[];
  /** The nodes that have an etcd member, as last seen. */
  readonly roles: Roles;
}

export const clusterDirectory = (dataDir: string): string => join(dataDir, 'cluster');
export const etcdDirectory = (dataDir: string): string => join(dataDir, 'etcd');

export const removedError = (nodeId: NodeId, dataDir: string): Error =>
  new Error(`${nodeId} was removed from its cluster. To return, delete ${dataDir} and join with a new invitation.`);

const pathIn = (dataDir: string) => join(clusterDirectory(dataDir), 'cluster.json');

/** A directory belongs to a cluster from the moment that this file exists. */
export function readClusterFile(dataDir: string): ClusterFile | undefined {
  const path = pathIn(dataDir);
  if (!existsSync(path)) return undefined;
  let stored: ClusterFile & { format: number };
  try {
    stored = JSON.parse(readFileSync(path, 'utf8'));
  } catch (error) {
    throw new Error(`Cannot read ${path}: ${(error as Error).message}. Remove this node, and join it again.`);
  }
  checkFormat(path, stored.format, FORMAT);
  return stored;
}

export function writeClusterFile(dataDir: string, file: ClusterFile): void {
  replaceFile(pathIn(dataDir), `${JSON.stringify({ format: FORMAT, ...file }, null, 2)}\n`);
}
