import { formatElapsed, formatSize } from '../units.js';
import type { Cell } from './result.js';

export const elapsedCell = (ms: number): Cell => ({ whole: ms, readable: formatElapsed(ms) });

export const sizeCell = (bytes: number): Cell => ({ whole: bytes, readable: formatSize(bytes) });
