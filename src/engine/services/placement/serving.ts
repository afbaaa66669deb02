import type { UpkeepCore } from '../../cluster/core.js';
import { DOCUMENT_READS } from '../../execution/reads/held.js';
import { CHUNK } from './copy-range.js';
import { serveSegments } from './copy-segment.js';
import { PAGE_READS } from './pages.js';
import { SPLIT_READS } from './splitter.js';

/** Answers other nodes about the documents and the history that this one holds. */
export function serveHeldData(core: UpkeepCore): void {
  for (const read of [...DOCUMENT_READS, ...PAGE_READS, ...SPLIT_READS, CHUNK]) read.serve(core);
  serveSegments(core);
}
