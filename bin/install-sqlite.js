// better-sqlite3 needs a native module, which its install script downloads or compiles. npm 12 skips that script unless
// it is allowed, and a module that was built for one release of Node.js does not load in another. So Tesela checks the
// module before it opens a data directory, and runs the script itself if need be.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join } from 'node:path';

const require = createRequire(import.meta.url);

const MODULE = 'build/Release/better_sqlite3.node';
const PROGRESS_INTERVAL_MS = 10_000;
const SHOWN_LINES_MAX = 15;
/** What npm and node-gyp print about themselves, which would bury the cause. */
const NOISE = /^(\s|$|> |Traceback|npm |gyp (info|ERR! (stack +at|System|command|cwd|node|not ok|\$npm)))/;

/** Resolves when SQLite can be loaded. Rejects with the cause if it cannot be made to. */
export async function installSqlite() {
  const home = dirname(require.resolve('better-sqlite3/package.json'));
  const problem = problemWith(join(home, MODULE));
  if (!problem) return;
  console.error(`${problem} Installing it now: a download, or a few minutes of compiling if there is none to be had.`);
  // It is built in a copy and moved into place, so that nodes that start together never see half of it.
  const copy = makeFolderBeside(home);
  try {
    cpSync(home, copy, { recursive: true, filter: (path) => path !== join(home, 'build') });
    await runInstallScript(copy);
    mkdirSync(dirname(join(home, MODULE)), { recursive: true });
    renameSync(join(copy, MODULE), join(home, MODULE));
  } finally {
    rmSync(copy, { recursive: true, force: true });
  }
}

function problemWith(path) {
  try {
    require(path);
    return undefined;
  } catch (error) {
    return error.code === 'MODULE_NOT_FOUND'
      ? "SQLite's native module has not been installed."
      : "SQLite's native module was built for another system or release of Node.js.";
  }
}

function makeFolderBeside(home) {
  try {
    return mkdtempSync(join(home, '../.better-sqlite3-'));
  } catch (cause) {
    const advice = 'Run `tesela start` once as the user who installed Tesela.';
    throw new Error(`Cannot install SQLite in ${home} (${cause.code}). ${advice}`, { cause });
  }
}

async function runInstallScript(cwd) {
  // The module must suit this Node.js, which need not be the first on the path.
  const env = { ...process.env, JOBS: 'max', PATH: [dirname(process.execPath), process.env.PATH].join(delimiter) };
  const script = spawn('npm', ['run', '--global=false', 'install'], { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [script.stdout, script.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      output += text;
    });
  }
  const [code] = await withProgress('installing SQLite', once(script, 'close')).catch((cause) => {
    throw new Error(`Cannot install SQLite without npm (${cause.message}).`, { cause });
  });
  if (code === 0) return;
  const lines = output.split('\n').filter((line) => !NOISE.test(line));
  throw new Error(
    [
      'Could not download or compile SQLite. The attempt ended with:',
      ...lines.slice(-SHOWN_LINES_MAX).map((line) => `  ${line.slice(0, 200)}`),
      'Compiling needs Python 3, make and a C++20 compiler:',
      '`apt-get install python3 make g++` on Debian and Ubuntu, `xcode-select --install` on macOS.',
    ].join('\n'),
  );
}

/** Says every few seconds that the work goes on, on a line of its own, which suits a log as well as a terminal. */
export async function withProgress(activity, work) {
  const startedMs = Date.now();
  const report = () => console.error(`Still ${activity} (${Math.round((Date.now() - startedMs) / 1000)} s)`);
  const timer = setInterval(report, PROGRESS_INTERVAL_MS);
  try {
    return await work;
  } finally {
    clearInterval(timer);
  }
}
