import { setFlagsFromString } from 'node:v8';
import { scaledToMemory } from '../../engine/base/memory.js';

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
}
