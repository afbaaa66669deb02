import { failover, idleRanges } from './cluster.js';
import { filteredStreams, idleStreams } from './fan-out.js';
import { latency } from './latency.js';
import { QUERY_ROWS } from './queries.js';
import {
  driverReplay,
  pipeReplay,
  quietResume,
  replay,
  replayFiltered,
  replayProjected,
  scriptReplay,
} from './replay.js';
import type { Row } from './row.js';
import { growth, manyRanges } from './scaling.js';
import { startUp } from './start-up.js';
import { STREAM_FEATURE_ROWS } from './stream-features.js';
import {
  driverInsert,
  insert,
  insertBatch,
  insertOneClient,
  read,
  transactions,
  updateImages,
  updateLookup,
} from './throughput.js';

/** In the order that they run and are printed. */
export const ROWS: readonly Row[] = [
  insert,
  insertOneClient,
  insertBatch,
  latency,
  transactions,
  updateImages,
  updateLookup,
  read,
  idleStreams,
  filteredStreams,
  replay,
  replayFiltered,
  replayProjected,
  quietResume,
  ...STREAM_FEATURE_ROWS,
  driverInsert,
  driverReplay,
  pipeReplay,
  scriptReplay,
  startUp,
  ...QUERY_ROWS,
];

export const CLUSTER_ROWS: readonly Row[] = [idleRanges, failover];

/** They take minutes and change the cluster, so they run only when they are named. */
export const SCALING_ROWS: readonly Row[] = [manyRanges, growth];
