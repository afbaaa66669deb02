// Builds one executable that holds Node.js, Tesela, the native modules and etcd, and prints its path last.
// Usage: npm run binary [-- PATH]
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { findEtcd } from '../../dist/daemon/etcd/executable.js';
import { obtainEtcd } from '../etcd.js';
import { ROOT } from '../file-urls.js';
import { bundle, embeddedIn } from './bundle.js';
import { withNote } from './elf.js';
import { gatherLicenses } from './licenses.js';

/** Node.js runs the application inside it only if the digit after this is 1. */
const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2:';

function checkRuntime() {
  if (process.platform !== 'linux') throw new Error('The executable can be built only on Linux, and for Linux.');
  const { variables } = process.config;
  const isShared = Object.keys(variables).some((name) => name.startsWith('node_shared') && variables[name] === true);
  if (isShared || !variables.single_executable_application) {
    throw new Error("This Node.js needs its distribution's libraries. Build with one from nodejs.org.");
  }
}

/** Has Node.js pack the script, its compiled code and the files. */
function makeBlob(script, files, scratch) {
  const write = (name, text) => {
    writeFileSync(join(scratch, name), text);
    return name;
  };
  const digests = [...files].map(([name, path]) => [
    name,
    hash('sha256', readFileSync(resolve(scratch, path))).slice(0, 24),
  ]);
  const config = {
    main: write('tesela.js', script),
    output: 'blob',
    useCodeCache: true,
    disableExperimentalSEAWarning: true,
    assets: {
      ...Object.fromEntries(files),
      'digests.json': write('digests.json', JSON.stringify(Object.fromEntries(digests))),
    },
  };
  const args = ['--experimental-sea-config', write('config.json', JSON.stringify(config))];
  execFileSync(process.execPath, args, { cwd: scratch, stdio: 'pipe' });
  return readFileSync(join(scratch, config.output));
}

/** A script among the files is the program of another thread, and needs a bundle of its own. */
async function bundleThreads(files, scratch) {
  for (const name of [...files.keys()].filter((each) => each.endsWith('.js'))) {
    const thread = await bundle(embeddedIn, name);
    const path = join(scratch, basename(name));
    writeFileSync(path, thread.script);
    for (const file of thread.files) files.set(...file);
    files.set(name, path);
  }
}

function runtimeWith(blob) {
  const runtime = readFileSync(process.execPath);
  const at = runtime.indexOf(`${FUSE}0`);
  if (at < 0) throw new Error(`${process.execPath} cannot hold an application.`);
  runtime.write('1', at + FUSE.length);
  return withNote(runtime, 'NODE_SEA_BLOB', blob);
}

checkRuntime();
const target = resolve(process.argv[2] ?? join(ROOT, 'build/tesela'));
process.env.TESELA_ETCD = obtainEtcd();
const etcd = await findEtcd();
const { script, files, modules } = await bundle();

mkdirSync(dirname(target), { recursive: true });
const scratch = mkdtempSync(`${target}-build-`);
try {
  await bundleThreads(files, scratch);
  const licenses = join(scratch, 'LICENSES.txt');
  writeFileSync(licenses, gatherLicenses([...modules, ...files.values()], etcd.version));
  files.set('etcd', resolve(etcd.path)).set('LICENSES.txt', licenses);
  const built = join(scratch, 'tesela');
  writeFileSync(built, runtimeWith(makeBlob(script, files, scratch)), { mode: 0o755 });
  execFileSync(built, ['--version'], { env: {} });
  renameSync(built, target);
} finally {
  rmSync(scratch, { recursive: true });
}
console.error(`Built with Node.js ${process.versions.node} and etcd ${etcd.version}, for Linux on ${process.arch}.`);
console.log(target);
