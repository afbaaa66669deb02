import type { Store } from '../stores/store.js';
import type { BareEtcd } from './etcd.js';
import type { TeselaNode } from './tesela.js';
import type { TeselaCluster } from './tesela-cluster.js';

/** A running system that rows are measured on. A row uses whichever of its parts it needs. */
export interface Target {
  /** Its name, version and set-up, for the report. */
  description: string;
  store?: Store;
  /** A single node that the benchmark started. */
  node?: TeselaNode;
  cluster?: TeselaCluster;
  etcd?: BareEtcd;
}

/** This machine cannot run the peer. The report says so, and why. */
export class MissingPeer extends Error {}
