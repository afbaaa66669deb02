import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { scaledToMemory, scarceMemoryBytes } from '../../engine/base/memory.js';
import { collectGarbage } from './garbage.js';

/**
 * A node sets its own V8 flags, so that it runs alike from the package, the executable and the library. That rules out
 * the size of the young generation, which V8 reads only when the process starts.
 */
const v8Flags = () => [
  // Lets the heap triple between full collections. V8 would keep a heap as small as a node's tight, with two
  // collections a second under load, and each holds up every client for some 10 ms. With less memory it grows less.
  `--heap-growing-percent=${scaledToMemory(200)}`,
  // During a burst of writes, the objects of many requests survive a collection while they wait for one fsync. V8 would
  // conclude that such objects are long-lived, and from then on make those of every request in the old generation.
  '--no-allocation-site-pretenuring',
];

export function tuneHeap(): void {
  for (const flag of v8Flags()) setFlagsFromString(flag);
  const memoryBytes = scarceMemoryBytes();
  clearInterval(garbageWatch);
  garbageWatch = memoryBytes === undefined ? undefined : watchGarbage(memoryBytes);
}

const WATCH_MS = 50;
/** Garbage is collected once the heap and its buffers have this share of the node's memory, and have grown by that. */
const [HELD_SHARE_MAX, GROWN_SHARE_MIN] = [0.45, 0.06];
/** It is also collected once the whole process has this share, since the allocator keeps much of what it was given back. */
const RESIDENT_SHARE_MAX = 0.6;

let garbageWatch: NodeJS.Timeout | undefined;

/** V8 knows no limit for buffers, which lie outside its heap, and leaves hundreds of megabytes of dead ones. */
function watchGarbage(memoryBytes: number): NodeJS.Timeout {
  let leastBytes = 0;
  return setInterval(() => {
    const { used_heap_size, external_memory } = getHeapStatistics();
    const heldBytes = used_heap_size + external_memory;
    leastBytes = Math.min(leastBytes, heldBytes);
    if (heldBytes - leastBytes < GROWN_SHARE_MIN * memoryBytes) return;
    if (heldBytes < HELD_SHARE_MAX * memoryBytes && process.memoryUsage.rss() < RESIDENT_SHARE_MAX * memoryBytes)
      return;
    collectGarbage();
    leastBytes = heldBytes;
  }, WATCH_MS).unref();
}
