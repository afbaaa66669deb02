import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import pg from 'pg';
import { vi } from 'vitest';
import { obtainPostgres } from '../../scripts/postgres.js';
import { scratchDirectory } from './node.js';

export const POSTGRES_PASSWORD = 'tile-and-grout';

/** PostgreSQL refuses to run as root. */
const accountOf = (name) =>
  Object.fromEntries(['u', 'g'].map((kind) => [`${kind}id`, Number(execFileSync('id', [`-${kind}`, name]))]));

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A real PostgreSQL server, with its own data directory. */
export class TestPostgres {
  directory = scratchDirectory();
  url = '';
  #programs = obtainPostgres();
  #options = {
    ...(process.getuid() === 0 && accountOf('nobody')),
    cwd: this.directory,
    env: { ...process.env, ...this.#programs.env },
  };
  #port;
  #process;

  static async start() {
    const server = new TestPostgres();
    const options = server.#options;
    if (options.uid) chownSync(server.directory, options.uid, options.gid);
    writeFileSync(join(server.directory, 'password'), POSTGRES_PASSWORD);
    const flags = [
      '--pgdata=data',
      '--encoding=UTF8',
      '--locale=C',
      '--no-sync',
      '--username=app',
      '--pwfile=password',
    ];
    execFileSync(join(server.#programs.directory, 'initdb'), [...flags, '--auth=scram-sha-256'], options);
    server.#port = await freePort();
    server.url = `postgres://app:${POSTGRES_PASSWORD}@127.0.0.1:${server.#port}/postgres`;
    return server.start();
  }

  async start() {
    const args = ['-D', 'data', '-p', this.#port, '--listen_addresses=127.0.0.1', '--unix_socket_directories='];
    this.#process = spawn(join(this.#programs.directory, 'postgres'), args, { ...this.#options, stdio: 'ignore' });
    await vi.waitFor(() => this.rows('SELECT 1'), { timeout: 60_000, interval: 100 });
    return this;
  }

  /** Each query has a connection of its own, so it outlives a crash. */
  async rows(text, values = []) {
    const client = new pg.Client(this.url).on('error', () => {});
    await client.connect();
    try {
      return (await client.query(text, values)).rows;
    } finally {
      await client.end();
    }
  }

  /** Ends every process of the server at once, with no checkpoint, so that its next start is a crash recovery. */
  async crash() {
    if (this.#process.kill('SIGQUIT')) await once(this.#process, 'exit');
  }

  async dispose() {
    await this.crash();
    rmSync(this.directory, { recursive: true, force: true });
  }
}
