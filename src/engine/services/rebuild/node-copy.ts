import { chmodSync, constants, copyFileSync, existsSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { syncFile } from '../../base/files.js';
import type { NodeId } from '../../base/peers.js';
import { DocumentApplier } from '../../storage/apply/documents.js';
import { Archive } from '../../storage/history/archive/archive.js';
import { openStore } from '../../storage/migrations/open-store.js';
import { ClusterState } from '../../storage/state/cluster-state.js';
import { STORE_FILE, SUMS_FILE, WAL_FILE } from '../../storage/store/sqlite/database.js';
import type { Store } from '../../storage/store/store.js';

/** The state directory of a node that is not running. */
export interface Source {
  readonly node: NodeId;
  readonly directory: string;
  /** Whether its files may be moved away. Otherwise they are only read. */
  readonly isDisposable: boolean;
}

/** One node's share of a cluster, opened in a working directory, because SQLite writes even to read. */
export class NodeCopy {
  readonly store: Store;
  readonly state: ClusterState;
  readonly archive: Archive;
  readonly documents: DocumentApplier;

  constructor(
    readonly source: Source,
    directory: string,
  ) {
    // A node that was killed may have its last checkpoints in the WAL.
    const names = [STORE_FILE, SUMS_FILE, WAL_FILE].filter((name) => existsSync(join(source.directory, name)));
    for (const name of names) this.bring(name, join(directory, name));
    this.store = openStore(directory);
    try {
      this.state = new ClusterState(this.store, undefined);
      this.archive = new Archive(this.store);
      this.documents = new DocumentApplier(this.store, this.state);
    } catch (error) {
      this.store.close();
      throw error;
    }
  }

  get position(): number {
    return this.state.head.applied.position;
  }

  /** Whether the source has a file of at least this length. */
  has(path: string, bytes: number): boolean {
    return (statSync(join(this.source.directory, path), { throwIfNoEntry: false })?.size ?? 0) >= bytes;
  }

  /** Puts one of the source's files in another place, durably but for its folder. */
  bring(path: string, to: string): void {
    const from = join(this.source.directory, path);
    mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
    if (this.source.isDisposable) renameSync(from, to);
    else {
      copyFileSync(from, to, constants.COPYFILE_FICLONE);
      chmodSync(to, 0o600);
      syncFile(to);
    }
  }
}
