import { getHeapStatistics } from 'node:v8';
import { SLAB_BYTES, scaledToMemory } from '../../engine/base/memory.js';

// The runtime cuts small buffers from shared slabs, and any one of them keeps its whole slab alive.

/** Each slab is a native allocation that the collector must track, and a usual one lasts only three writes. */
const LARGE_SLAB_BYTES = 128 * 1024;
/** Of a node with ample memory. It is the most that large slabs can keep, which no pool counts. */
const BUFFERS_BYTES_MAX = 640 * 1024 * 1024;
const WATCH_MS = 50;

let watch: NodeJS.Timeout | undefined;

/** Uses large slabs only while all buffers together take little, so that open cursors and transactions cannot pin many. */
export function tuneSlabs(): void {
  const choose = () => {
    const isRoomy = getHeapStatistics().external_memory < scaledToMemory(BUFFERS_BYTES_MAX);
    Buffer.poolSize = isRoomy ? LARGE_SLAB_BYTES : SLAB_BYTES;
  };
  choose();
  clearInterval(watch);
  watch = setInterval(choose, WATCH_MS).unref();
}
