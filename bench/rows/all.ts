import { OTHER_SHAPES } from '../stores/shapes.js';
import { failover, idleRanges } from './cluster.js';
import { DELIVERY_ROWS } from './delivery.js';
import { filteredStreams, tenantStreams } from './fan-out.js';
import { besideCatchUp, besideStalled, halfLoad } from './half-load.js';
import { idleStreams, pollingStreams, streamMemory } from './idle-streams.js';
import { journalBytes } from './journal-bytes.js';
import { latency } from './latency.js';
import { MOVING_IN_ROWS } from './moving-in.js';
import { PAST_ROWS } from './past.js';
import { QUERY_ROWS } from './queries.js';
import { debeziumResume, quietResume, replay, replayFiltered, replayProjected, scriptReplay } from './replay.js';
import { REPLICATED_ROWS } from './replicated.js';
import type { Row } from './row.js';
import { growth, manyRanges } from './scaling.js';
import { SEARCH_ROWS } from './searches.js';
import { interfaceRows, shapeRows } from './shapes.js';
import { STALL_ROWS } from './stalls.js';
import { startUp } from './start-up.js';
import { STREAM_FEATURE_ROWS } from './stream-features.js';
import { tenMillion } from './ten-million.js';
import { threeNodes } from './three-nodes.js';
import {
  insert,
  insertBatch,
  insertOneClient,
  read,
  transactions,
  updateHot,
  updateImages,
  updateLookup,
} from './throughput.js';

type Groups = Readonly<Record<string, readonly Row[]>>;

const BY_SHAPE: Groups = Object.fromEntries(OTHER_SHAPES.map((shape) => [shape.name, shapeRows(shape)]));

const NODE_GROUPS: Groups = {
  basics: [insert, insertOneClient, insertBatch, latency, transactions, updateHot, updateImages, updateLookup, read],
  replays: [replay, replayFiltered, replayProjected, quietResume, debeziumResume],
  features: STREAM_FEATURE_ROWS,
  interfaces: [...interfaceRows(), scriptReplay],
  delivery: DELIVERY_ROWS,
  queries: QUERY_ROWS,
  searches: SEARCH_ROWS,
  crowds: [tenantStreams, filteredStreams, idleStreams, pollingStreams, streamMemory],
  neighbours: [halfLoad, besideCatchUp, besideStalled],
  stalls: STALL_ROWS,
  shapes: Object.values(BY_SHAPE).flat(),
  'moving-in': MOVING_IN_ROWS,
  past: PAST_ROWS,
  node: [startUp, journalBytes, threeNodes, tenMillion],
};

/** Those that need no cluster as their target, in the order that they run and are printed. */
export const ROWS: readonly Row[] = Object.values(NODE_GROUPS).flat();

export const CLUSTER_ROWS: readonly Row[] = [idleRanges, failover];

/** They take minutes and change the cluster, so they run only when they are named. */
export const SCALING_ROWS: readonly Row[] = [manyRanges, growth];

/** What `--only` takes besides the names of rows. */
export const GROUPS: Groups = {
  ...NODE_GROUPS,
  ...BY_SHAPE,
  replicated: REPLICATED_ROWS,
  cluster: CLUSTER_ROWS,
  scaling: SCALING_ROWS,
};
