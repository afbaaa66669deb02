// Checks that imports point one way: among the entries of any folder there is no cycle, and where layers.json gives
// their order, each imports only those that follow it.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const layers = JSON.parse(readFileSync('layers.json', 'utf8'));
const IMPORT = /(?:(import type [^;]*?)?from |import\()'(\.[^']+)'/g;
const withoutExtension = (path) => path.replace(/\.(tsx?|js)$/, '');

/** For each file or folder, the entries beside it that it imports, each with one import that shows it. */
function readImports() {
  const imports = new Map();
  for (const name of readdirSync('src', { recursive: true }).filter((entry) => /\.tsx?$/.test(entry))) {
    const file = posix.join('src', name);
    for (const [, typesOnly, specifier] of readFileSync(file, 'utf8').matchAll(IMPORT)) {
      // Types can be recursive, as a value and a document are, so two files in one folder may name each other's.
      if (typesOnly && posix.dirname(specifier) === '.') continue;
      const paths = [file, posix.join(posix.dirname(file), specifier)].map((path) => withoutExtension(path).split('/'));
      const depth = paths[0].findIndex((part, at) => part !== paths[1][at]);
      const [from, to] = paths.map((parts) => parts.slice(0, depth + 1).join('/'));
      if (from !== to) imports.set(from, (imports.get(from) ?? new Map()).set(to, `${file} imports ${specifier}`));
    }
  }
  return imports;
}

function* outOfOrder(imports) {
  for (const [from, targets] of imports) {
    const order = layers[posix.dirname(from)];
    if (!order) continue;
    const rank = (path) => order.indexOf(posix.basename(path));
    for (const [to, example] of targets) {
      const unlisted = [from, to].find((path) => rank(path) < 0);
      if (unlisted) yield `${unlisted} has no place in layers.json.`;
      else if (rank(to) < rank(from)) yield `${to} lies above ${from}, but ${example}.`;
    }
  }
}

function* cycles(imports) {
  const done = new Set();
  function* visit(entry, path) {
    if (path.includes(entry)) {
      const cycle = [...path.slice(path.indexOf(entry)), entry];
      yield `A cycle:\n${cycle
        .slice(1)
        .map((to, at) => `  ${imports.get(cycle[at]).get(to)}\n`)
        .join('')}`;
    } else if (!done.has(entry)) {
      for (const target of imports.get(entry)?.keys() ?? []) yield* visit(target, [...path, entry]);
      done.add(entry);
    }
  }
  for (const entry of imports.keys()) yield* visit(entry, []);
}

const imports = readImports();
const faults = new Set([...outOfOrder(imports), ...cycles(imports)]);
for (const fault of faults) console.error(fault);
process.exitCode = faults.size > 0 ? 1 : 0;
