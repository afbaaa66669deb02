import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';
import { chooseAddresses } from '../../src/daemon/cluster/addresses.js';
import { Connection } from '../../src/daemon/etcd/connection.js';
import { ETCD_ENVIRONMENT } from '../../src/daemon/etcd/executable.js';
import { scratchDirectory } from './node.js';

/** A one-member etcd such as an operator would run, for `--etcd`. */
export class TestEtcd {
  directory = scratchDirectory();
  dataDir = join(this.directory, 'data');
  url = '';
  connection;
  #args;
  #process;

  /** @param identity Puts the member under mutual TLS, with this identity's certificate and authority. */
  static async start({ flags = [], identity = undefined } = {}) {
    const etcd = new TestEtcd();
    const { etcdPort, etcdPeerPort } = await chooseAddresses({}, 0);
    const peerUrl = `http://127.0.0.1:${etcdPeerPort}`;
    etcd.url = `${identity ? 'https' : 'http'}://127.0.0.1:${etcdPort}`;
    etcd.connection = new Connection(etcd.url, () => identity.tls);
    etcd.#args = [
      `--data-dir=${etcd.dataDir}`,
      `--listen-client-urls=${etcd.url}`,
      `--advertise-client-urls=${etcd.url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      '--heartbeat-interval=20',
      '--election-timeout=100',
      ...flags,
    ];
    if (identity) {
      const { ca, cert, key } = identity.files;
      etcd.#args.push('--client-cert-auth', `--trusted-ca-file=${ca}`, `--cert-file=${cert}`, `--key-file=${key}`);
    }
    return etcd.start();
  }

  async start() {
    this.#process = spawn(process.env.TESELA_ETCD, this.#args, { stdio: 'ignore', env: ETCD_ENVIRONMENT });
    await vi.waitUntil(() => this.connection.probe(), 30_000);
    return this;
  }

  async stop() {
    if (this.#process.kill('SIGKILL')) await once(this.#process, 'close');
  }

  async dispose() {
    this.connection.hangUp();
    await this.stop();
    rmSync(this.directory, { recursive: true, force: true });
  }
}
