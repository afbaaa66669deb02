import { lstatSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { DataDirectory } from '../../daemon/data-directory.js';
import { nodesOf, type PieceReader, piecesOf, readPiece, writeFiles } from '../../engine/services/backup/files.js';
import { type StoredIncrement, THE_END } from '../../engine/services/rebuild/replay.js';
import { Failure } from '../failure.js';
import { damaged, type SummedFile } from './manifest.js';
import { type Chain, chooseChain, instantOf, type Part, type RestorePoint, readChains } from './parts.js';
import { type NewCluster, rebuildFrom } from './rebuilding.js';
import { sumWhile } from './summing.js';

/** The chains of a backup that are wanted. Their files are there at their lengths, and are checked as they are read. */
export class Backup {
  private constructor(
    readonly chains: readonly Chain[],
    private readonly target: RestorePoint | undefined,
    private readonly interruption: AbortSignal,
  ) {}

  /** What it takes to restore to the target, or without one to the latest state. */
  static async open(directory: string, interruption: AbortSignal, target?: RestorePoint): Promise<Backup> {
    const chain = chooseChain(directory, await readChains(directory), target);
    for (const part of chain) checkLengths(part);
    return new Backup([chain], target, interruption);
  }

  /** Every part, for a check. */
  static async openWhole(directory: string, interruption: AbortSignal): Promise<Backup> {
    const chains = (await readChains(directory)).map((chain) => {
      if (chain instanceof Failure) throw chain;
      return chain;
    });
    for (const part of chains.flat()) checkLengths(part);
    return new Backup(chains, undefined, interruption);
  }

  async check(parts: readonly Part[] = this.chains.flat()): Promise<void> {
    for (const part of parts) {
      await this.#read(part, 'Checking', async (read) => {
        for (const file of part.manifest.files) for await (const _ of piecesOf(file, read));
      });
    }
  }

  /** Makes a single node of a new cluster. */
  restoreTo(dataDir: string): Promise<NewCluster> {
    const [base, ...increments] = this.chains.at(-1) as Chain;
    const { files } = base.manifest;
    return DataDirectory.restore(dataDir, async (statePath) => {
      // An increment is applied as it is read, so it must be known to be sound beforehand.
      await this.check(increments);
      await this.#read(base, 'Restoring', (read) => writeFiles(statePath, files, read));
      const sources = nodesOf(files).map((node) => ({ node, directory: join(statePath, node), isDisposable: true }));
      const replay = { increments: increments.map(storedIncrement), until: this.target?.latest ?? THE_END };
      const cluster = await rebuildFrom(
        sources,
        statePath,
        this.interruption,
        increments.length > 0 ? replay : undefined,
      );
      if (cluster.ranges.length > 0 || cluster.history)
        throw damaged(base.folder, 'its files do not hold all of the cluster');
      for (const { directory } of sources) rmSync(directory, { recursive: true });
      return cluster;
    });
  }

  async #read({ folder, manifest }: Part, verb: string, consume: (read: PieceReader) => Promise<void>): Promise<void> {
    const { files } = manifest;
    const read: PieceReader = (file, start) => readPiece(folder, file, start);
    const found = await sumWhile({ verb, files, read, interruption: this.interruption }, consume);
    const changed = files.find(({ sha256 }, at) => sha256 !== found[at]?.sha256);
    if (changed) throw damaged(folder, `${changed.path} does not match its checksum`);
  }
}

const storedIncrement = ({ folder, manifest }: Part): StoredIncrement => ({
  ...instantOf(manifest),
  read: () => piecesOf(manifest.files[0] as SummedFile, (file, start) => readPiece(folder, file, start)),
});

function checkLengths({ folder, manifest }: Part): void {
  const root = realpathSync(folder);
  for (const { path, bytes } of manifest.files) {
    const place = join(root, path);
    const found = lstatSync(place, { throwIfNoEntry: false });
    if (!found) throw damaged(folder, `${path} is missing`);
    if (!found.isFile() || realpathSync(place) !== place) throw damaged(folder, `${path} is not a plain file`);
    if (found.size !== bytes) throw damaged(folder, `${path} has ${found.size} bytes instead of ${bytes}`);
  }
}
