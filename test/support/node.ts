import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { newClient } from './client.js';
import { withDeadline } from './deadline.js';

/** Under vitest it is the bundle of `runner/bundle.ts`. The differential fuzzer runs a compiled copy of this file. */
export const EXECUTABLE = resolve(process.env.TEST_EXECUTABLE ?? 'bin/tesela.js');

export const scratchDirectory = () => mkdtempSync(join(tmpdir(), 'tesela-test-'));

/** A node of the built executable, with its own data directory. */
export class TestNode {
  dataDir = scratchDirectory();
  /** Chosen by the system at the first start, and kept across restarts. */
  port = 0;
  uri = '';
  log = '';
  process;
  /** A command that runs the executable, such as one that enters a network namespace. */
  wrapper = [];
  #clients = [];

  static async start(flags = []) {
    return new TestNode().start(flags);
  }

  /** Resolves when the node prints its URI, and rejects with its log if it exits first. */
  async start(flags = [], env = {}) {
    const [program, ...args] = [...this.wrapper, process.execPath, EXECUTABLE, 'start'];
    this.process = spawn(program, [...args, '--data-dir', this.dataDir, '--port', String(this.port), ...flags], {
      stdio: ['ignore', 'pipe', 'pipe'],
      env: { ...process.env, ...env },
    });
    this.process.stderr.on('data', (text) => {
      this.log += text;
    });
    const printed = new Promise((resolve, reject) => {
      createInterface(this.process.stdout).once('line', resolve);
      this.process.once('close', (code, signal) =>
        reject(new Error(`the node exited with ${code ?? signal}:\n${this.log}`)),
      );
    });
    this.uri = await withDeadline(this.process, printed);
    this.port = Number(new URL(this.uri).port);
    return this;
  }

  /** A client that `dispose` closes. */
  async connect(options = {}) {
    // By default the driver looks for a node that has restarted only twice a second.
    const client = newClient(this.uri, { minHeartbeatFrequencyMS: 50, ...options });
    this.#clients.push(client);
    return client.connect();
  }

  /** Resolves with the exit code. */
  async stop(signal = 'SIGTERM') {
    if (this.process.exitCode === null && this.process.signalCode === null) {
      this.process.kill(signal);
      await once(this.process, 'close');
    }
    return this.process.exitCode;
  }

  async dispose() {
    await Promise.allSettled(this.#clients.map((client) => client.close()));
    if (this.process) await this.stop('SIGKILL');
    rmSync(this.dataDir, { recursive: true, force: true });
  }
}
