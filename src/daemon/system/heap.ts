import { setFlagsFromString } from 'node:v8';

/**
 * Lets the heap triple between full collections. V8 would keep a heap as small as a node's tight, with two collections
 * a second under load, and each holds up every client for some 10 ms.
 */
export const spaceOutCollections = (): void => setFlagsFromString('--heap-growing-percent=200');
