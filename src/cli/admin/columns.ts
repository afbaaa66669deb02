import { sizeCell } from '../output/cells.js';
import type { Cell, Columns } from '../output/result.js';
import type { NodeInfo } from './admin.js';
import { describeKey } from './key-names.js';
import type { RangeInfo } from './ranges.js';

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
  version: (node) => node.version ?? '-',
  zone: (node) => node.zone ?? '-',
};
