import { readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

export const ROOT = join(import.meta.dirname, '..');

/**
 * An esbuild plugin. Tesela's modules find their data with `new URL('../path', import.meta.url)`, which in a bundle
 * would lead elsewhere. `replace` is given each such file's path, and returns the expression to use instead.
 */
export const rewriteFileUrls = (replace) => ({
  name: 'file-urls',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.js$/, namespace: 'file' }, ({ path }) => {
      if (!path.startsWith(join(ROOT, 'dist', sep))) return undefined;
      const source = readFileSync(path, 'utf8');
      const pattern = /new URL\('([^']+)', import\.meta\.url\)/g;
      if (source.replace(pattern, '').includes('import.meta')) {
        throw new Error(`${path} uses import.meta other than to name one file, so it cannot be bundled.`);
      }
      return { contents: source.replace(pattern, (_, file) => replace(join(dirname(path), file))) };
    }),
});
