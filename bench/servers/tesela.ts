import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { MongoClient } from 'mongodb';
import { BUILD, Program, scratchDirectory } from '../harness/programs.js';
import type { Scope } from '../harness/scope.js';
import { MongoStore } from '../stores/mongo-store.js';
import type { Target } from './target.js';

interface NodeOptions {
  port: number;
  env?: Record<string, string>;
  profileDirectory?: string;
}

/** A node of the built executable, with its own data directory. */
export class TeselaNode {
  readonly dataDir: string;
  uri = '';
  program: Program | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly options: NodeOptions,
  ) {
    this.dataDir = scratchDirectory(scope);
    // Here and not at each start, so that a restarted node outlives the clean-up that needs it.
    scope.defer(() => this.program?.stop());
  }

  get address(): string {
    return new URL(this.uri).host;
  }

  /** Resident memory, as Linux counts it. */
  memoryBytes(when: 'now' | 'peak'): number {
    const status = readFileSync(`/proc/${this.program?.pid}/status`, 'utf8');
    const [, kibibytes] = (when === 'now' ? /^VmRSS:\s*(\d+)/m : /^VmHWM:\s*(\d+)/m).exec(status) ?? [];
    return Number(kibibytes) * 1024;
  }

  async start(flags: string[] = []): Promise<void> {
    if (!this.scope.isOpen) throw new Error('the run was stopped');
    const { port, env, profileDirectory } = this.options;
    const profiling = profileDirectory ? ['--cpu-prof', `--cpu-prof-dir=${profileDirectory}`] : [];
    const args = [...profiling, BUILD.executable, 'start', `--data-dir=${this.dataDir}`, `--port=${port}`, ...flags];
    this.program = new Program(process.execPath, args, { env: { ...process.env, ...env } });
    this.uri = await this.program.firstLine();
  }
}

/** Makes a user, and returns the URI with its login. It is not root, whose checks end at the first lookup. */
export async function requireLogin(uri: string): Promise<string> {
  const pwd = randomBytes(16).toString('hex');
  const roles = ['readWriteAnyDatabase', 'dbAdminAnyDatabase', 'userAdminAnyDatabase', 'clusterAdmin', 'backup'];
  const client = new MongoClient(uri);
  await client
    .db('admin')
    .command({ createUser: 'bench', pwd, roles })
    .finally(() => client.close());
  return uri.replace('//', `//bench:${pwd}@`);
}

export async function startTesela(scope: Scope, profileDirectory?: string, logsIn = false): Promise<Target> {
  const node = new TeselaNode(scope, { port: 0, profileDirectory });
  await node.start();
  const store = await MongoStore.open(scope, logsIn ? await requireLogin(node.uri) : node.uri);
  return { description: `${await store.describe()}, one node${logsIn ? ', with logins' : ''}`, store, node };
}
