import { obtainEtcd } from '../../scripts/etcd.js';

/** Every test process, and every node that one starts, inherits the variable. */
export default function setup() {
  process.env.TESELA_ETCD = obtainEtcd();
}
