import { percent } from '../harness/meter.js';
import { startTeselaCluster } from '../servers/tesela-cluster.js';
import { type Row, requireSingleNode, step } from './row.js';
import { insertRate } from './throughput.js';

/** Three new processes on few cores take longer to warm up than one. */
const WARM_UP_SHARE = 1.5;

export const threeNodes: Row = {
  name: 'three-nodes',
  alone: true,
  figures: [
    { key: 'three', label: 'Single inserts on three nodes', unit: 'docs/s' },
    { key: 'one', label: 'Single inserts on one node, just before', unit: 'docs/s' },
    { key: 'share', label: "Three nodes' share of one node's write rate", unit: '%' },
  ],
  async measure(setting) {
    requireSingleNode(setting);
    const { scope, meter } = setting;
    const one = await step(setting, { meter: meter.aside(1) }, insertRate);
    const target = await startTeselaCluster(scope);
    await step(setting, { target, meter: meter.aside(WARM_UP_SHARE) }, insertRate);
    const three = await step(setting, { target }, insertRate);
    return [three, one, percent(three, one)];
  },
};
