const CHECK_MS = 200;

/** Aborts when the process that started this one has ended, or its terminal has closed. */
export function endOfParent(): AbortSignal {
  const controller = new AbortController();
  const { ppid } = process;
  // An orphan is given another parent, and gets no signal.
  setInterval(() => process.ppid === ppid || controller.abort(), CHECK_MS).unref();
  process.on('SIGHUP', () => controller.abort());
  return controller.signal;
}
