import type { Meter } from '../harness/meter.js';
import type { Scope } from '../harness/scope.js';
import type { Target } from '../servers/target.js';
import type { TeselaCluster } from '../servers/tesela-cluster.js';
import { MongoStore } from '../stores/mongo-store.js';
import { NoEquivalent, type Store } from '../stores/store.js';

export interface Figure {
  /** How a goal names it, in a row that has several. */
  key?: string;
  label: string;
  /** A rate is better when higher, a time or a size when lower, and a percentage is compared with no peer's. */
  unit: `${string}/s` | 'ms' | 'KB' | 'KiB' | 'MiB' | '%';
}

/** One workload, and the figures that it yields. */
export interface Row {
  /** What `--only` takes. */
  name: string;
  figures: Figure[];
  /** It compares Tesela with itself, so only the first target runs it. */
  alone?: true;
  /** It is part of the last run only, because it takes minutes, repeats itself or hardly varies. */
  once?: true;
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

export function mongoStoreOf({ target }: Setting): MongoStore {
  if (!(target.store instanceof MongoStore)) throw new NoEquivalent("it does not speak MongoDB's protocol");
  return target.store;
}

export function requireSingleNode({ target }: Setting): void {
  if (!target.node) throw new NoEquivalent('it is no single Tesela node that the benchmark started');
}

/** Runs a step of a row in a scope of its own, so that its tables and streams are gone before the next step. */
export function step<T>(
  setting: Setting,
  changes: Partial<Setting>,
  work: (setting: Setting) => Promise<T>,
): Promise<T> {
  return setting.scope.within((scope) => work({ ...setting, ...changes, scope }));
}

export function clusterOf({ target }: Setting): TeselaCluster {
  if (!target.cluster) throw new NoEquivalent('it is no Tesela cluster');
  return target.cluster;
}
