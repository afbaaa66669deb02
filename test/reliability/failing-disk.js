import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import Sqlite from 'better-sqlite3';

// Preloaded into a node or a command. While the file DISK_FAULT_FILE exists, the call that it names fails on the paths
// that it names: `{"call": "write" | "sync", "path": PATTERN}`. SQLite's own calls are out of reach, so it fails whole
// statements: a write before anything is done, and a sync once everything has been.

const { existsSync, fstatSync, ftruncateSync, readFileSync } = fs;
const FAULT_FILE = process.env.DISK_FAULT_FILE;
const ERRORS = {
  write: ['ENOSPC', 'ENOSPC: no space left on device, write', 'SQLITE_FULL', 'database or disk is full'],
  sync: ['EIO', 'EIO: i/o error, fdatasync', 'SQLITE_IOERR_FSYNC', 'disk I/O error'],
};
const paths = new Map();

function strikes(call, path) {
  if (!path || path === FAULT_FILE || !existsSync(FAULT_FILE)) return false;
  try {
    const fault = JSON.parse(readFileSync(FAULT_FILE, 'utf8'));
    return fault.call === call && new RegExp(fault.path).test(path);
  } catch {
    // The test is writing it, or has just removed it.
    return false;
  }
}

const errorOf = (call) => Object.assign(new Error(ERRORS[call][1]), { code: ERRORS[call][0] });

function wrap(owner, name, wrapper) {
  const original = owner[name];
  owner[name] = function (...args) {
    return wrapper(original.bind(this), args, this);
  };
}

wrap(fs, 'openSync', (open, args) => {
  const descriptor = open(...args);
  paths.set(descriptor, String(args[0]));
  return descriptor;
});
wrap(fs, 'closeSync', (close, [descriptor]) => {
  paths.delete(descriptor);
  close(descriptor);
});
wrap(fs, 'writeSync', (write, args) => {
  const [descriptor, bytes, offset, length, position] = args;
  if (!strikes('write', paths.get(descriptor))) return write(...args);
  // A disk that fills takes what fits.
  write(descriptor, bytes, offset, length >> 1, position);
  throw errorOf('write');
});
for (const name of ['fsyncSync', 'fdatasyncSync']) {
  wrap(fs, name, (sync, [descriptor]) => {
    if (strikes('sync', paths.get(descriptor))) throw errorOf('sync');
    sync(descriptor);
  });
}
wrap(fs, 'fdatasync', (sync, [descriptor, done]) =>
  strikes('sync', paths.get(descriptor)) ? process.nextTick(done, errorOf('sync')) : sync(descriptor, done),
);

wrap(fs.promises, 'open', async (open, args) => {
  const [file, path] = [await open(...args), String(args[0])];
  let syncedBytes = 0;
  wrap(file, 'appendFile', async (append, [bytes]) => {
    if (!strikes('write', path)) return append(bytes);
    await append(bytes.subarray(0, bytes.length >> 1));
    throw errorOf('write');
  });
  wrap(file, 'datasync', async (sync) => {
    const { size } = fstatSync(file.fd);
    if (strikes('sync', path)) {
      // As Linux may, it drops what it could not write, and the next fsync finds nothing to complain of.
      for (const length of [syncedBytes, size]) ftruncateSync(file.fd, length);
      throw errorOf('sync');
    }
    await sync();
    syncedBytes = size;
  });
  return file;
});

wrap(Sqlite.prototype, 'exec', (exec, [sql], database) => {
  const fail = (call) => {
    if (!sql.includes('COMMIT') || !strikes(call, database.name)) return;
    throw new Sqlite.SqliteError(ERRORS[call][3], ERRORS[call][2]);
  };
  fail('write');
  exec(sql);
  fail('sync');
  return database;
});

syncBuiltinESMExports();
