import { median } from '../harness/meter.js';
import { outputOf, TESELA_EXECUTABLE } from '../harness/programs.js';
import { TeselaNode } from '../servers/tesela.js';
import { NoEquivalent } from '../stores/store.js';
import type { Row } from './row.js';

export const startUp: Row = {
  name: 'start-up',
  alone: true,
  once: true,
  figures: [
    { key: 'help', label: '`tesela --help`', unit: 'ms' },
    { key: 'start', label: '`tesela start` of an empty node, until it accepts clients', unit: 'ms' },
  ],
  async measure({ target, meter, scope }) {
    if (!target.description.startsWith('Tesela')) throw new NoEquivalent('it has no `tesela` executable');
    const help = await meter.sample((time) => time(() => outputOf(process.execPath, [TESELA_EXECUTABLE, '--help'])));
    const start = await meter.sample((time) =>
      scope.within((brief) => {
        const node = new TeselaNode(brief, { port: 0 });
        return time(() => node.start());
      }),
    );
    return [median(help), median(start)];
  },
};
