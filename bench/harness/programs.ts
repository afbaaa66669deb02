import { type ChildProcessByStdio, execFile, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import type { Scope } from './scope.js';

/** This file runs from `.cache/build/bench/harness`. */
export const PROJECT_ROOT = fileURLToPath(new URL('../../../..', import.meta.url));
/** The benchmark's own tests, which time nothing, name a bundle of this build that starts faster. */
export const executableIn = (root: string): string => process.env.TEST_EXECUTABLE ?? join(root, 'bin/tesela.js');
/** The build whose turn it is. Only one target runs at a time, and all that its rows start are of its build. */
export const BUILD = { executable: executableIn(PROJECT_ROOT) };
export const LOOPBACK = '127.0.0.1';
export const MiB = 2 ** 20;

const TMPFS_MAGIC = 0x01021994;
const LOG_CHARACTERS_KEPT = 2000;
const STOP_GRACE_MS = 30_000;

export const importFromProject = <Module>(path: string): Promise<Module> =>
  import(pathToFileURL(join(PROJECT_ROOT, path)).href);

/** Not under /tmp by default: that is often in memory, where an fsync costs nothing. */
export function scratchDirectory(scope: Scope): string {
  const parent = process.env.TMPDIR || '/var/tmp';
  if (statfsSync(parent).type === TMPFS_MAGIC) {
    throw new Error(`${parent} is in memory, so no write would be durable; set TMPDIR to a folder on a disk`);
  }
  const directory = mkdtempSync(join(parent, 'tesela-bench-'));
  scope.defer(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/** The room that each folder takes on its disk. */
export async function diskBytes(...directories: string[]): Promise<number[]> {
  const lines = (await outputOf('du', ['-sk', ...directories])).split('\n');
  return lines.map((line) => Number.parseInt(line, 10) * 1024);
}

/** Any free port or, if it is free, the one that is wanted. */
export async function freePort(wanted = 0): Promise<number> {
  const server = createServer().listen(wanted, LOOPBACK);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Runs a program to its end and gives what it printed. */
export async function outputOf(command: string, args: string[], options: SpawnOptions = {}): Promise<string> {
  const { stdout } = await promisify(execFile)(command, args, { ...options, encoding: 'utf8' });
  return stdout.trim();
}

/** Starts a program that the scope stops, with `killSignal` if the options have one. */
export function launch(scope: Scope, command: string, args: string[], options: SpawnOptions = {}): Program {
  const program = new Program(command, args, options);
  scope.defer(() => program.stop(options.killSignal));
  return program;
}

/** A child process, and the end of its log. */
export class Program {
  readonly #child: ChildProcessByStdio<null, Readable, Readable>;
  /** Resolves when the process has ended, with an error that says how. */
  readonly ended: Promise<Error>;

  constructor(command: string, args: string[], options: SpawnOptions) {
    this.#child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    let log = '';
    this.#child.stderr.setEncoding('utf8').on('data', (text) => {
      log = (log + text).slice(-LOG_CHARACTERS_KEPT);
    });
    this.ended = new Promise((resolve) => {
      this.#child.once('error', resolve).once('close', (code, signal) => {
        resolve(new Error(`${basename(command)} ended with ${signal ?? code}: ${log.trim()}`));
      });
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get stdout(): Readable {
    return this.#child.stdout;
  }

  /** `work`, unless the process ends first. */
  async during<T>(work: Promise<T>): Promise<T> {
    return Promise.race([work, this.ended.then((error) => Promise.reject(error))]);
  }

  async firstLine(): Promise<string> {
    const [line] = await this.during(once(createInterface(this.stdout), 'line'));
    return line;
  }

  async stop(signal: NodeJS.Signals | number = 'SIGTERM'): Promise<void> {
    const impatience = setTimeout(() => this.#child.kill('SIGKILL'), STOP_GRACE_MS);
    this.#child.kill(signal);
    this.stdout.resume();
    await this.ended;
    clearTimeout(impatience);
  }
}
