import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { dirname, join, relative } from 'node:path';
import Sqlite from 'better-sqlite3';
import { onTestFinished } from 'vitest';
import { seededRandom } from '../node/harness.js';

const SECTOR_BYTES = 512;
const WAL_HEADER_BYTES = 32;
const NOTHING = Buffer.alloc(0);

/**
 * Follows what this process does under a folder, and knows which bytes and which names have been synced. Before each
 * sync, rename and deletion it notes a `cut`: the power fails there, and any part of what is unsynced may be lost.
 *
 * SQLite's own calls are out of reach, so it is taken at its word: a commit syncs the WAL's header and then the WAL,
 * and a checkpoint writes and syncs the file before the WAL is used anew.
 */
export class VolatileDisk {
  cuts = [];
  /** By inode: what a file holds, or a folder's names with their inodes. */
  #synced = new Map();
  #present = new Map();
  /** As of the last cut or sync. The kernel writes in its own time too, so this may be what the disk has. */
  #earlier = new Map();
  /** Kept open, so that no inode's number is used again. */
  #descriptors = new Map();
  #restorers = [];

  /** @param observe Says, at each cut, what has been promised by then. */
  constructor(root, observe = () => {}) {
    this.root = root;
    this.observe = observe;
    this.rootInode = this.#scan(root);
    this.#synced = new Map(this.#present);
    this.#earlier = new Map(this.#present);
    for (const name of ['fsyncSync', 'fdatasyncSync']) {
      this.#wrap(fs, name, (_, [descriptor]) => this.#syncDescriptor(descriptor));
    }
    for (const name of ['renameSync', 'rmSync']) {
      this.#wrap(fs, name, (call, [path]) => {
        if (path.startsWith(root)) this.#cut(`${name} ${relative(root, path)}`);
        return call();
      });
    }
    for (const method of ['exec', 'pragma']) {
      this.#wrap(Sqlite.prototype, method, (call, [sql], { name }) => this.#inSqlite(call, sql, name));
    }
    this.#wrap(Sqlite.prototype, 'close', (call, _, { name }) => this.#inSqlite(call, 'main.wal_checkpoint', name));
    syncBuiltinESMExports();
    onTestFinished(() => this.stop());
  }

  stop() {
    if (this.#restorers.length > 0) this.#cut('the end');
    for (const restore of this.#restorers.splice(0)) restore();
    syncBuiltinESMExports();
    for (const descriptor of this.#descriptors.values()) fs.closeSync(descriptor);
    this.#descriptors.clear();
  }

  /** What a cut may leave, as paths with their content: none of what was unsynced, all of it, and random parts. */
  *outcomesOf(cut, randomCount) {
    const random = seededRandom(1 + this.cuts.indexOf(cut));
    const choosers = [() => false, () => true, ...Array(randomCount).fill(() => random(64) < 32)];
    for (const survives of choosers) yield [...survivors(cut, this.rootInode, '', survives)];
  }

  #wrap(owner, name, wrapper) {
    const original = owner[name];
    owner[name] = function (...args) {
      return wrapper(() => original.apply(this, args), args, this);
    };
    this.#restorers.push(() => Object.assign(owner, { [name]: original }));
  }

  #scan(path) {
    const stats = fs.statSync(path);
    if (!this.#descriptors.has(stats.ino)) this.#descriptors.set(stats.ino, fs.openSync(path, 'r'));
    const entryOf = (name) => [name, this.#scan(join(path, name))];
    const content = stats.isDirectory() ? new Map(fs.readdirSync(path).map(entryOf)) : fs.readFileSync(path);
    const known = this.#present.get(stats.ino);
    if (!Buffer.isBuffer(known) || !known.equals(content)) this.#present.set(stats.ino, content);
    return stats.ino;
  }

  #cut(name, overrides = []) {
    this.#scan(this.root);
    const present = new Map([...this.#present, ...overrides]);
    this.cuts.push({ name, present, synced: new Map(this.#synced), earlier: this.#earlier, promised: this.observe() });
    this.#earlier = new Map(present);
  }

  #sync(inode, content = this.#present.get(inode)) {
    this.#synced.set(inode, content);
    this.#earlier.set(inode, content);
  }

  #syncDescriptor(descriptor) {
    this.#cut('fsync');
    this.#sync(fs.fstatSync(descriptor).ino);
  }

  #inSqlite(call, sql, path) {
    const isCommit = sql.includes('COMMIT');
    if (!path.startsWith(this.root) || !(isCommit || sql.includes('main.wal_checkpoint'))) return call();
    if (!path.endsWith('.sqlite')) return call();
    const walPath = `${path}-wal`;
    const isNew = fs.statSync(path).size === 0;
    const walBefore = fs.existsSync(walPath) ? [[this.#scan(walPath), fs.readFileSync(walPath)]] : [];
    const result = call();
    const wal = fs.existsSync(walPath) ? this.#scan(walPath) : undefined;
    if (isCommit) {
      const header = this.#present.get(wal).subarray(0, WAL_HEADER_BYTES);
      if (!this.#synced.get(wal)?.subarray(0, WAL_HEADER_BYTES).equals(header)) this.#sync(wal, header);
      // It syncs the folder along with a new WAL.
      if (![...(this.#synced.get(this.#scan(dirname(path)))?.values() ?? [])].includes(wal)) {
        this.#sync(this.#scan(dirname(path)));
      }
      this.#cut('commit');
    } else if (walBefore[0]?.[1].length > 0 && wal !== undefined) this.#cut('fold', walBefore);
    if (isCommit || this.#present.get(wal)?.length > 0) this.#sync(wal);
    if (!isCommit) this.#sync(this.#scan(path));
    if (isNew) this.#sync(this.#scan(dirname(path)));
    return result;
  }
}

function* survivors(cut, inode, path, survives) {
  const [present, synced] = [cut.present.get(inode), cut.synced.get(inode)];
  if (Buffer.isBuffer(present)) {
    const before = survives() ? cut.earlier.get(inode) : synced;
    return yield [path, tear(before ?? NOTHING, present, survives)];
  }
  yield [path, undefined];
  for (const name of new Set([...present.keys(), ...(synced?.keys() ?? [])])) {
    const child = (survives() ? present : synced)?.get(name);
    if (child !== undefined) yield* survivors(cut, child, join(path, name), survives);
  }
}

/** Its length, and each sector, is either as it was before or as it was last written. */
function tear(before, present, survives) {
  if (before === present) return present;
  const bytes = Buffer.alloc((survives() ? present : before).length);
  before.copy(bytes);
  for (let at = 0; at < Math.min(bytes.length, present.length); at += SECTOR_BYTES) {
    if (survives()) present.copy(bytes, at, at, at + SECTOR_BYTES);
  }
  return bytes;
}
