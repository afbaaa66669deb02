import { EXIT, Failure } from './failure.js';

/** Aborts at the first SIGINT or SIGTERM. The second ends the process at once. */
export function interruptionBySignal(): AbortSignal {
  const controller = new AbortController();
  const interrupt = () =>
    controller.signal.aborted
      ? process.exit(EXIT.interrupted)
      : controller.abort(new Failure('interrupted', 'Interrupted.'));
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return controller.signal;
}
