import { obtainProgram } from './debian.js';

/** The etcd for the tests, the benchmark and the executable: `TESELA_ETCD`, the one on `PATH`, or Debian's. */
export const obtainEtcd = () => process.env.TESELA_ETCD || obtainProgram('etcd', 'etcd-server');
