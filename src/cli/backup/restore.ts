import { lstatSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { DataDirectory } from '../../daemon/data-directory.js';
import { nodesOf, type PieceReader, piecesOf, readPiece, writeFiles } from '../../engine/services/backup/files.js';
import { damaged, type Manifest, readManifest } from './manifest.js';
import { rebuildFrom } from './rebuilding.js';
import { sumWhile } from './summing.js';

/** A backup whose manifest is sound, and whose files are there at their lengths. Their content is checked as it is read. */
export class Backup {
  private constructor(
    readonly directory: string,
    readonly manifest: Manifest,
    private readonly interruption: AbortSignal,
  ) {}

  static async open(directory: string, interruption: AbortSignal): Promise<Backup> {
    const manifest = await readManifest(directory);
    const root = realpathSync(directory);
    for (const { path, bytes } of manifest.files) {
      const place = join(root, path);
      const found = lstatSync(place, { throwIfNoEntry: false });
      if (!found) throw damaged(directory, `${path} is missing`);
      if (!found.isFile() || realpathSync(place) !== place) throw damaged(directory, `${path} is not a plain file`);
      if (found.size !== bytes) throw damaged(directory, `${path} has ${found.size} bytes instead of ${bytes}`);
    }
    return new Backup(directory, manifest, interruption);
  }

  check(): Promise<void> {
    return this.#read('Checking', async (read) => {
      for (const file of this.manifest.files) for await (const _ of piecesOf(file, read));
    });
  }

  /** Makes a single node of a new cluster, and returns that cluster's id. */
  restoreTo(dataDir: string): Promise<string> {
    const { files } = this.manifest;
    return DataDirectory.restore(dataDir, async (statePath) => {
      await this.#read('Restoring', (read) => writeFiles(statePath, files, read));
      const sources = nodesOf(files).map((node) => ({ node, directory: join(statePath, node), isDisposable: true }));
      const { clusterId, ranges, history } = await rebuildFrom(sources, statePath, this.interruption);
      if (ranges.length > 0 || history) throw damaged(this.directory, 'its files do not hold all of the cluster');
      for (const { directory } of sources) rmSync(directory, { recursive: true });
      return clusterId;
    });
  }

  async #read(verb: string, consume: (read: PieceReader) => Promise<void>): Promise<void> {
    const { directory, interruption } = this;
    const { files } = this.manifest;
    const read: PieceReader = (file, start) => readPiece(directory, file, start);
    const found = await sumWhile({ verb, files, read, interruption }, consume);
    const changed = files.find(({ sha256 }, at) => sha256 !== found[at]?.sha256);
    if (changed) throw damaged(directory, `${changed.path} does not match its checksum`);
  }
}
