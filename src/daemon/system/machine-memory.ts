import { totalmem } from 'node:os';

/** The machine's memory, or the limit of this process's control group if that is less. */
export const availableMemoryBytes = (): number => Math.min(totalmem(), process.constrainedMemory() || totalmem());
