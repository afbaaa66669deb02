// The entry point of the single executable, in the place of bin/tesela.js.
import { getAsset } from 'node:sea';
import { COMMANDS } from 'virtual:commands';
import { readInvocation, runCommand } from '../../dist/cli/invocation.js';
import pjson from '../../package.json' with { type: 'json' };
import { MODULES } from './module-loader.js';

/** oclif wants a folder, in which it finds nothing. */
const ROOT = '/nonexistent';

const topicOf = (id) => id.split(':')[0];

async function loadCommands(name) {
  const named = COMMANDS.filter(([id]) => name === undefined || topicOf(id) === name);
  const commands = await Promise.all(named.map(async ([id, load]) => [id, (await load()).default]));
  return { default: Object.fromEntries(commands) };
}

if (process.argv[2] === '--licenses') {
  process.stdout.on('error', () => {}).write(getAsset('LICENSES.txt', 'utf8'));
} else {
  const invocation = readInvocation((name) => COMMANDS.some(([id]) => topicOf(id) === name));
  MODULES.set(`${ROOT}/commands`, () => loadCommands(invocation.name));
  MODULES.set(`${ROOT}/init`, () => import('../../dist/cli/help/unknown-command.js'));
  const oclif = { ...pjson.oclif, commands: { strategy: 'explicit', target: 'commands' }, hooks: { init: 'init' } };
  await runCommand(invocation, ROOT, { ...pjson, oclif });
}
