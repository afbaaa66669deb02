import { obtainEtcd } from '../../../scripts/etcd.js';
import { obtainBundle } from './bundle.js';

/** Every test process, and every node that one starts, inherits the variables. */
export default async function setup() {
  process.env.TESELA_ETCD = obtainEtcd();
  process.env.TEST_EXECUTABLE ??= await obtainBundle();
}
