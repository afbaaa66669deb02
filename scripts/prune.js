// Removes every built file that has no source. The compiler leaves those behind when a source is moved or deleted, where
// they would pass for commands, hide a broken import and end up in a package. Emptying `dist` would do the same, but
// would take modules away from a node that is running from this checkout.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './file-urls.js';

const possibleSources = (path) =>
  ['ts', 'tsx'].map((extension) => join(ROOT, 'src', path.replace(/(?<=\.c?)js$/, extension)));

for (const path of readdirSync(join(ROOT, 'dist'), { recursive: true })) {
  if (!possibleSources(path).some(existsSync)) rmSync(join(ROOT, 'dist', path), { recursive: true, force: true });
}
