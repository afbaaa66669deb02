import { join } from 'node:path';
import type * as Library from '../../types/index.cjs';
import { median } from '../harness/meter.js';
import { BUILD, importFromProject, launch, outputOf, PROJECT_ROOT, scratchDirectory } from '../harness/programs.js';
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
    { key: 'executable-help', label: '`--help` of the single executable', unit: 'ms' },
    { key: 'executable-start', label: '`start` of the single executable, with nothing unpacked yet', unit: 'ms' },
    { key: 'library', label: '`await start()` of the library', unit: 'ms' },
  ],
  async measure({ target, meter, scope }) {
    if (!target.description.startsWith('Tesela')) throw new NoEquivalent('it has no `tesela` executable');
    const help = await meter.sample((time) => time(() => outputOf(process.execPath, [BUILD.executable, '--help'])));
    const start = await meter.sample((time) =>
      scope.within((brief) => {
        const node = new TeselaNode(brief, { port: 0 });
        return time(() => node.start());
      }),
    );

    const executable = join(scratchDirectory(scope), 'tesela');
    await outputOf(process.execPath, [join(PROJECT_ROOT, 'scripts/binary/build.js'), executable]);
    const executableHelp = await meter.sample((time) => time(() => outputOf(executable, ['--help'])));
    const executableStart = await meter.sample((time) =>
      scope.within((brief) => {
        const args = ['start', `--data-dir=${scratchDirectory(brief)}`, '--port=0'];
        const env = { XDG_CACHE_HOME: scratchDirectory(brief) };
        return time(() => launch(brief, executable, args, { env }).firstLine());
      }),
    );

    const library = await importFromProject<typeof Library>('dist/library/index.cjs');
    const libraryStart = await meter.sample((time) =>
      scope.within((brief) => time(() => library.start().then((node) => brief.defer(() => node.stop())))),
    );
    return [help, start, executableHelp, executableStart, libraryStart].map(median);
  },
};
