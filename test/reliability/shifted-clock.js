import { readFileSync } from 'node:fs';

// Preloaded into a node. It shifts that process's wall clock by the milliseconds in a file, read again at SIGUSR2.

const readShiftMs = () => Number(readFileSync(process.env.CLOCK_SHIFT_FILE, 'utf8'));
const trueNow = Date.now;
let shiftMs = readShiftMs();

process.on('SIGUSR2', () => {
  shiftMs = readShiftMs();
});
Date.now = () => trueNow() + shiftMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], newTarget),
});
