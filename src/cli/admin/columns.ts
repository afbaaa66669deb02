import type { Cell, Columns } from '../output/result.js';
import { formatSize } from '../units.js';
import type { NodeInfo } from './admin.js';
import type { RangeInfo } from './ranges.js';

const sizeCell = (bytes: number): Cell => ({ whole: bytes, readable: formatSize(bytes) });

const END_NAMES = new Map([
  ['{"$minKey":1}', 'MinKey'],
  ['{"$maxKey":1}', 'MaxKey'],
]);

export const describeKey = (json: string): string => END_NAMES.get(json) ?? json;

const keyCell = (json: string): Cell => ({ whole: json, readable: describeKey(json) });

export const RANGE_COLUMNS: Columns<RangeInfo> = {
  id: (range) => range.id,
  namespace: (range) => range.namespace,
  min: (range) => keyCell(range.min.text),
  max: (range) => keyCell(range.max.text),
  leader: (range) => range.leader,
  replicas: (range) => [range.replicas, ...(range.movingTo ? [range.movingTo] : [])].join('>'),
  documents: (range) => range.documents,
  size: (range) => sizeCell(range.bytes),
};

export const NODE_COLUMNS: Columns<NodeInfo> = {
  id: (node) => node.id,
  address: (node) => node.address,
  state: (node) => node.state,
  leads: (node) => node.leads,
  holds: (node) => node.holds,
  etcd: (node) => node.etcd,
};
