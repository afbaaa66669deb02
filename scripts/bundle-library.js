// Replaces the built module of the library's node with a bundle. A test suite starts many nodes, and Node.js would spend
// most of each start on finding and linking some 500 modules.
import { join, relative } from 'node:path';
import { build } from 'esbuild';
import { ROOT, rewriteFileUrls } from './file-urls.js';

const outdir = join(ROOT, 'dist/library');

await build({
  absWorkingDir: ROOT,
  entryPoints: [join(outdir, 'node-process.js')],
  outdir,
  allowOverwrite: true,
  bundle: true,
  // What a node imports only when it needs it stays in chunks of its own.
  splitting: true,
  chunkNames: 'chunk-[hash]',
  packages: 'external',
  platform: 'node',
  format: 'esm',
  // The bundle is a module, and the CommonJS sources in it load their packages through `require`.
  banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
  plugins: [rewriteFileUrls((path) => `new URL(${JSON.stringify(relative(outdir, path))}, import.meta.url)`)],
});
