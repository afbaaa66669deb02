import type { Operation } from '../../base/time/operation.js';
import type { ReadCore } from '../../cluster/core.js';
import type { Page, Selection } from '../../storage/history/events/selection.js';
import { comparePositions, type Position } from '../../storage/history/token.js';
import { readPage } from '../placement/pages.js';

/** The selected events after one position and up to another, which this node must have applied, a page at a time. */
export async function* scanHistory(
  core: ReadCore,
  selection: Selection,
  { after, through }: { readonly after: Position; readonly through: Position },
  operation: Pick<Operation, 'pause'>,
): AsyncGenerator<Page> {
  for (let position = after; comparePositions(position, through) < 0; ) {
    await operation.pause();
    core.checkServing();
    const page = await readPage(core, position, selection);
    position = page.through;
    if (comparePositions(position, through) <= 0) yield page;
    else yield { events: page.events.filter((event) => comparePositions(event, through) <= 0), through };
  }
}
