import { Program, scratchDirectory, TESELA_EXECUTABLE } from '../harness/programs.js';
import type { Scope } from '../harness/scope.js';
import { MongoStore } from '../stores/mongo-store.js';
import { describeServer } from './mongodb.js';
import type { Target } from './target.js';

/** A node of the built executable, with its own data directory. */
export class TeselaNode {
  readonly dataDir: string;
  uri = '';
  program: Program | undefined;

  constructor(
    private readonly scope: Scope,
    readonly port: number,
    private readonly profileDirectory?: string,
  ) {
    this.dataDir = scratchDirectory(scope);
    scope.defer(() => this.program?.stop());
  }

  async start(flags: string[] = []): Promise<void> {
    const profiling = this.profileDirectory ? ['--cpu-prof', `--cpu-prof-dir=${this.profileDirectory}`] : [];
    const args = [...profiling, TESELA_EXECUTABLE, 'start', `--data-dir=${this.dataDir}`, `--port=${this.port}`];
    this.program = new Program(this.scope, process.execPath, [...args, ...flags]);
    this.uri = await this.program.firstLine();
  }
}

export async function startTesela(scope: Scope, profileDirectory?: string): Promise<Target> {
  const node = new TeselaNode(scope, 0, profileDirectory);
  await node.start();
  const store = await MongoStore.open(scope, node.uri);
  return { description: `${await describeServer(store)}, one node`, store };
}
