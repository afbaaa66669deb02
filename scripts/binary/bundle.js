// Bundles the built package and its dependencies into the one script that a single executable runs.
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { basename, join, relative } from 'node:path';
import { build } from 'esbuild';
import { ROOT, rewriteFileUrls } from '../file-urls.js';

const require = createRequire(import.meta.url);

const EMBEDDED = JSON.stringify(join(ROOT, 'dist/daemon/system/embedded.js'));

/** These packages only find a native module and load it. better-sqlite3 has `bindings` do that. */
const NATIVE_LOADERS = ['bindings', 'lz4-napi', 'msgpackr-extract'];

/** The script's `require`. The runtime's own prints a warning whenever a dependency probes for an optional file. */
function requireBuiltIn(name) {
  const module = process.getBuiltinModule(name);
  if (module) return module;
  throw Object.assign(new Error(`${name} is not in this executable`), { code: 'MODULE_NOT_FOUND' });
}

/** A plugin that answers the imports which `select` picks with the source that `write` gives. */
const virtualModules = (name, filter, select, write) => ({
  name,
  setup({ onResolve, onLoad }) {
    onResolve({ filter }, (args) => (select(args) ? { path: args.path, namespace: name } : undefined));
    onLoad({ filter: /./, namespace: name }, ({ path }) => ({ contents: write(path), resolveDir: ROOT }));
  },
});

function commandTable() {
  const files = readdirSync(join(ROOT, 'src/commands'), { recursive: true }).filter((file) => /\.tsx?$/.test(file));
  const entries = files
    .map((file) => file.replace(/\.tsx?$/, ''))
    .map((path) => `['${path.replaceAll('/', ':')}', () => import('./dist/commands/${path}.js')]`);
  return `export const COMMANDS = [${entries.join(', ')}];`;
}

/** The file that loading a package brings in, out of all those for other systems. */
function nativeFileOf(name) {
  require(name);
  return Object.keys(require.cache).find((path) => path.endsWith('.node') && path.includes(name));
}

function nativeModule(name, access) {
  const path =
    name === 'bindings' ? require.resolve('better-sqlite3/build/Release/better_sqlite3.node') : nativeFileOf(name);
  const loading = access.loadNative(path);
  return `module.exports = ${name === 'bindings' ? `() => ${loading}` : loading};`;
}

/** Whether it is only for development, or is an optional peer of a dependency and was never installed. */
function isLeftOut(path, { packages }) {
  const [name] = /^(@[^/]+\/)?[^/]+/.exec(path);
  const copies = Object.entries(packages).filter(([folder]) => folder.endsWith(`node_modules/${name}`));
  return copies.every(([, { dev }]) => dev);
}

/** The expressions with which the script reaches the files inside the executable. Each is added to `files`. */
export const embeddedIn = (files) => ({
  loadNative(path) {
    files.set(basename(path), path);
    return `require(${EMBEDDED}).loadNativeModule('${basename(path)}')`;
  },
  locate(path) {
    files.set(relative(ROOT, path), path);
    return `require(${EMBEDDED}).unpack('${relative(ROOT, path)}')`;
  },
});

/**
 * Returns the script, the files that it reads by their names, and the paths of the modules in it.
 *
 * @param accessFor Says how the script reaches its files, if it is not to be part of an executable.
 */
export async function bundle(accessFor = embeddedIn, entryPoint = 'scripts/binary/main.js') {
  const files = new Map();
  const access = accessFor(files);
  const lockfile = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const always = () => true;
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entryPoint],
    bundle: true,
    write: false,
    metafile: true,
    platform: 'node',
    target: `node${process.versions.node}`,
    // The runtime takes only a CommonJS script, in which esbuild refuses the top-level `await` that ink has. So this is
    // a module with no imports left, and is then wrapped in an asynchronous function.
    format: 'esm',
    banner: { js: "'use strict'; (async (require) => {" },
    footer: { js: `})(${requireBuiltIn});` },
    // React then leaves out its development build.
    define: { 'import.meta.url': '"file:///nonexistent/"', 'process.env.NODE_ENV': '"production"' },
    plugins: [
      virtualModules('commands', /^virtual:commands$/, always, commandTable),
      virtualModules('native', new RegExp(`^(${NATIVE_LOADERS.join('|')})$`), always, (name) =>
        nativeModule(name, access),
      ),
      virtualModules(
        'built-in',
        /^[^./]/,
        ({ path, kind }) => isBuiltin(path) && kind !== 'require-call',
        (path) => `module.exports = require('${path}');`,
      ),
      virtualModules(
        'left-out',
        /^[^./#]/,
        ({ path }) => !isBuiltin(path) && isLeftOut(path, lockfile),
        // A name that esbuild cannot read is left for `requireBuiltIn` to refuse.
        (path) => `module.exports = require(String('${path}'));`,
      ),
      {
        name: 'oclif',
        setup: ({ onResolve }) =>
          onResolve({ filter: /^\.\.?\/module-loader$/ }, () => ({
            path: join(import.meta.dirname, 'module-loader.js'),
          })),
      },
      rewriteFileUrls((path) => `require('node:url').pathToFileURL(${access.locate(path)})`),
    ],
  });
  const modules = Object.keys(metafile.inputs).filter((path) => path.startsWith('node_modules/'));
  const loaders = NATIVE_LOADERS.map((name) => require.resolve(name));
  return { script: outputFiles[0].text, files, modules: [...modules.map((path) => join(ROOT, path)), ...loaders] };
}
