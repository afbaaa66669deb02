#!/usr/bin/env node
// Runs the bundle that lies beside a copy of this file. `bundle.ts` puts both in .cache/bundle/VERSION.
const { readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { Script } = require('node:vm');

const filename = join(__dirname, 'script.js');
const codePath = join(__dirname, process.argv[2] === 'start' ? 'node.code' : 'client.code');
const compile = (cachedData) => new Script(readFileSync(filename, 'utf8'), { filename, cachedData });

if (process.env.NODE_OPTIONS || process.env.NODE_DEBUG) {
  // A test that patches or traces the program's modules needs them as modules.
  import('../../../bin/tesela.js');
} else if (process.env.SAVE_COMPILED_CODE) {
  const script = compile();
  // V8 takes saved code only under the flags that it was saved with, and a node changes some once it runs.
  require('node:v8').setFlagsFromString = () => {};
  process.on('exit', () => writeFileSync(codePath, script.createCachedData()));
  script.runInThisContext();
} else {
  compile(readFileSync(codePath)).runInThisContext();
}
