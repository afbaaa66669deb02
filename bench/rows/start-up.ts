import { median } from '../harness/meter.js';
import { outputOf, TESELA_EXECUTABLE } from '../harness/programs.js';
import { TeselaNode } from '../servers/tesela.js';
import { NoEquivalent } from '../stores/store.js';
import type { Row } from './row.js';

export const startUp: Row = {
  name: 'start-up',
  figures: [
    { label: 'tesela --help', unit: 'ms' },
    { label: 'tesela start, until its URI', unit: 'ms' },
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
