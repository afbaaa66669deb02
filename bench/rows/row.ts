import type { Meter } from '../harness/meter.js';
import type { Scope } from '../harness/scope.js';
import type { Target } from '../servers/target.js';
import type { TeselaCluster } from '../servers/tesela-cluster.js';
import { NoEquivalent, type Store } from '../stores/store.js';

export interface Figure {
  label: string;
  /** A rate is better when higher, and anything else when lower. */
  unit: `${string}/s` | 'ms' | 'MiB';
}

/** One workload, and the figures that it yields. */
export interface Row {
  /** What `--only` takes. */
  name: string;
  figures: Figure[];
  /** Replaces `--seconds`. */
  durationMs?: number;
  /** How long it may take besides its measured time, if it waits for more than most. */
  patienceMs?: number;
  /** Gives one value for each figure. */
  measure(setting: Setting): Promise<number[]>;
}

/** One row's turn on one target. */
export interface Setting {
  target: Target;
  meter: Meter;
  /** Closes when the row ends. */
  scope: Scope;
  /** Closes when the target stops, for what several rows share. */
  targetScope: Scope;
  /** A count at this run's `--scale`, and at least 1. */
  scaled(count: number): number;
}

export function storeOf({ target }: Setting): Store {
  if (!target.store) throw new NoEquivalent('it stores no documents');
  return target.store;
}

export function clusterOf({ target }: Setting): TeselaCluster {
  if (!target.cluster) throw new NoEquivalent('it is no Tesela cluster');
  return target.cluster;
}
