import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import Start from '../../src/commands/start.js';

test.for(['deploy/Dockerfile', 'deploy/compose.yaml', 'deploy/kubernetes/tesela.yaml', 'systemd/tesela.service'])(
  '%s sets only variables that start reads',
  (path) => {
    const known = Object.values(Start.flags).map(({ env }) => env);
    expect(known).toEqual(expect.arrayContaining(readFileSync(path, 'utf8').match(/TESELA_\w+/g)));
  },
);
