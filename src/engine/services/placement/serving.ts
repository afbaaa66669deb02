import type { Core } from '../../cluster/core.js';
import { READ_QUESTIONS } from '../../execution/reads/held.js';
import { CHUNK } from './copy-range.js';
import { serveSegments } from './copy-segment.js';
import { PAGE_QUESTIONS } from './pages.js';
import { SPLIT_QUESTIONS } from './splitter.js';

/** Answers other nodes about the documents and the history that this one holds. */
export function serveHeldData(core: Core): void {
  for (const question of [...READ_QUESTIONS, ...PAGE_QUESTIONS, ...SPLIT_QUESTIONS, CHUNK]) question.serve(core);
  serveSegments(core);
}
