import { renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { syncDirectory } from '../../engine/base/files.js';

/** Replaces a file, readable by its owner alone, so that a crash leaves either the old content or the new. */
export function replaceFile(path: string, content: string): void {
  const draft = `${path}.draft`;
  writeFileSync(draft, content, { mode: 0o600, flush: true });
  renameSync(draft, path);
  syncDirectory(dirname(path));
}
