import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

// Preloaded into a node. Each sync of its journal takes this much longer.

const DELAY_MS = 100;
const { fdatasync, fdatasyncSync } = fs;

fs.fdatasync = (descriptor, done) => void setTimeout(() => fdatasync(descriptor, done), DELAY_MS);
fs.fdatasyncSync = (descriptor) => {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, DELAY_MS);
  fdatasyncSync(descriptor);
};
syncBuiltinESMExports();
