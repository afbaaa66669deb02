// Builds the package whenever npm asks: after an install in a checkout, before a pack, and for an install from git.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const { npm_execpath, npm_config_global, npm_config_global_prefix, _PACOTE_NO_PREPARE_ } = process.env;
const npm = (...args) => execFileSync(process.execPath, [npm_execpath, ...args], { stdio: ['ignore', 2, 2] });

// Under `npm install --global git+…`, npm prepares its temporary clone with --global too: it installs no compiler
// there, and puts a link to the clone where the package is about to be unpacked. The one bundled dependency in
// package.json makes npm unpack the package before its other dependencies, so that this can be undone in time.
if (_PACOTE_NO_PREPARE_ && npm_config_global === 'true') {
  const destination = join(npm_config_global_prefix, 'lib/node_modules/tesela');
  if (existsSync(destination) && realpathSync(destination) === process.cwd()) {
    unlinkSync(destination);
    mkdirSync(destination);
  }
}
// A temporary clone is only compiled, so it need not build SQLite.
const flags = ['--global=false', '--include=dev', `--ignore-scripts=${Boolean(_PACOTE_NO_PREPARE_)}`];
if (!existsSync('node_modules/.bin/tsc')) npm('ci', ...flags);
npm('run', '--global=false', '--silent', 'build');
