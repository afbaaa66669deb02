import { lstatSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { FIRST_NODE, newClusterId } from '../../daemon/backbone.js';
import { DataDirectory } from '../../daemon/data-directory.js';
import { adoptState } from '../../engine/cluster/adoption.js';
import { type PieceReader, piecesOf, readPiece, writeSnapshot } from '../../engine/cluster/snapshot-files.js';
import { damaged, type Manifest, readManifest } from './manifest.js';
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
  async restoreTo(dataDir: string): Promise<string> {
    const clusterId = newClusterId();
    await DataDirectory.restore(dataDir, async (statePath) => {
      await this.#read('Restoring', (read) => writeSnapshot(statePath, this.manifest.files, read));
      adoptState(statePath, clusterId, FIRST_NODE);
    });
    return clusterId;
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
