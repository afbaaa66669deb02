import { closeSync, openSync, readFileSync, writeSync } from 'node:fs';

/** Changes one byte in place, as a disk would. Doing it again puts the byte back. */
export function flip(path, at) {
  const file = openSync(path, 'r+');
  writeSync(file, Buffer.of(readFileSync(path)[at] ^ 0x10), 0, 1, at);
  closeSync(file);
}
