// Gathers the licences of all that the executable holds.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../file-urls.js';

const LICENSE_FILE = /^(licen[cs]e|copying|notice)|\.license$/i;

const read = (path) => readFileSync(path, 'utf8').trim();
const section = (title, text) => `${'='.repeat(80)}\n${title}\n${'='.repeat(80)}\n\n${text}\n`;

const licensesIn = (folder) =>
  readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && LICENSE_FILE.test(entry.name))
    .map(({ name }) => read(join(folder, name)));

function describePackage(folder) {
  const { name, version, license, author } = JSON.parse(read(join(folder, 'package.json')));
  const declared = `Its package has no licence file. It declares the licence ${license}, by ${author?.name ?? author ?? 'its authors'}.`;
  return section(`${name} ${version}`, licensesIn(folder).join('\n\n') || declared);
}

/** Some installations of Node.js leave its licence out, so there is a copy of that of release 20 here. */
function runtimeLicense() {
  const installed = join(dirname(process.execPath), '../LICENSE');
  return read(existsSync(installed) ? installed : join(import.meta.dirname, 'licenses/node.txt'));
}

/** @param paths Of every module and file that was taken from node_modules. */
export function gatherLicenses(paths, etcdVersion) {
  const folders = new Set(paths.flatMap((path) => /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  return [
    section(`Node.js ${process.versions.node}`, runtimeLicense()),
    section(`etcd ${etcdVersion}`, read(join(import.meta.dirname, 'licenses/etcd.txt'))),
    section('SQLite', 'SQLite is in the public domain.'),
    section('Data tables', licensesIn(join(ROOT, 'data')).join('\n\n')),
    ...[...folders].sort().map(describePackage),
  ].join('\n');
}
