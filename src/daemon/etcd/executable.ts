import { execFile } from 'node:child_process';
import { isSea } from 'node:sea';
import { promisify } from 'node:util';
import { unpack } from '../system/embedded.js';
import { requireSafeVersion, WHAT_TO_INSTALL } from './version.js';

export interface EtcdExecutable {
  readonly path: string;
  readonly version: string;
}

/** All that etcd inherits: an `ETCD_*` variable that repeats one of our flags would be fatal to it. */
export const ETCD_ENVIRONMENT = {
  PATH: process.env.PATH,
  // Its heap is mostly large Raft entries, which are cheap to trace, so collecting often costs little.
  GOGC: '25',
  // Version 3.4 refuses to run on Arm without it.
  ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }),
};

/** The etcd named by `TESELA_ETCD`, or else the single executable's own or the one on `PATH`. Throws if it is missing or unsafe. */
export async function findEtcd(): Promise<EtcdExecutable> {
  const path = process.env.TESELA_ETCD || (isSea() ? unpack('etcd') : 'etcd');
  const { stdout } = await promisify(execFile)(path, ['--version'], { env: ETCD_ENVIRONMENT, timeout: 30_000 }).catch(
    (error: NodeJS.ErrnoException) => {
      const named = process.env.TESELA_ETCD ? `TESELA_ETCD (${path})` : path;
      const problem = path === 'etcd' ? 'none on PATH could be run' : `${named} could not be run`;
      throw new Error(
        `A cluster needs etcd, and ${problem} (${error.code}). ${WHAT_TO_INSTALL} ` +
          'Put it on PATH, or name it in TESELA_ETCD.',
      );
    },
  );
  const version = /^etcd Version: (\S+)/m.exec(stdout)?.[1];
  if (!version) throw new Error(`${path} is not etcd: its --version names no etcd version. ${WHAT_TO_INSTALL}`);
  requireSafeVersion(version, path);
  return { path, version };
}
