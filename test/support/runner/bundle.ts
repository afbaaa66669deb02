// The tests start over a thousand processes, and `bin/tesela.js` spends three quarters of a start on loading modules.
// So they run the script that the single executable is made of, with its compiled code saved beside it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundle } from '../../../scripts/binary/bundle.js';
import { ROOT } from '../../../scripts/file-urls.js';

const DIST = join(ROOT, 'dist');
const FOLDER = join(ROOT, '.cache/bundle', process.version);
const LAUNCHER = join(FOLDER, 'tesela.cjs');
const WORKER = { source: join(DIST, 'daemon/storage/worker.js'), bundled: join(FOLDER, 'worker.cjs') };
const READY = join(FOLDER, 'ready');

/** The script reads its data and native modules where they lie in the project. */
const inPlace = () => ({
  loadNative: (path) => `require('node:module').createRequire(process.execPath)(${JSON.stringify(path)})`,
  locate: (path) => JSON.stringify(path === WORKER.source ? WORKER.bundled : path),
});

const modifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** The path of the program that runs the bundle. It is made anew after each build. */
export async function obtainBundle() {
  if (!existsSync(DIST)) throw new Error('Tesela has not been built. Run `npm run setup` first.');
  const sources = readdirSync(DIST, { recursive: true }).map((file) => join(DIST, file));
  if (modifiedMs(READY) > Math.max(...sources.map(modifiedMs))) return LAUNCHER;

  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(join(FOLDER, 'script.js'), (await bundle(inPlace)).script);
  writeFileSync(WORKER.bundled, (await bundle(inPlace, WORKER.source)).script);
  copyFileSync(join(import.meta.dirname, 'launcher.cjs'), LAUNCHER);

  await saveCompiledCode();
  writeFileSync(READY, '');
  return LAUNCHER;
}

/** V8 compiles a function when it is first called, so this runs a node and a client, which each save what they used. */
async function saveCompiledCode() {
  const env = { PATH: process.env.PATH, TESELA_ETCD: process.env.TESELA_ETCD, SAVE_COMPILED_CODE: '1' };
  const args = ['start', '--cluster', '--port=0', `--data-dir=${join(FOLDER, 'data')}`, '--log-level=error'];
  const node = spawn(process.execPath, [LAUNCHER, ...args], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(node, 'exit');
  try {
    const [uri] = await Promise.race([once(node.stdout.setEncoding('utf8'), 'data'), exited]);
    if (node.exitCode !== null) throw new Error('A node of this build does not start.');
    const watch = ['watch', '--from-oldest', '--until=now', `--uri=${uri.trim()}`];
    execFileSync(process.execPath, [LAUNCHER, ...watch], { env: { ...env, HOME: FOLDER }, stdio: 'pipe' });
  } finally {
    node.kill();
    await exited;
    rmSync(join(FOLDER, 'data'), { recursive: true, force: true });
  }
}
