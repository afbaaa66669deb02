/** Well under a test's own timeout, which would not say which step had hung. */
const STEP_TIMEOUT_MS = 150_000;

/** Kills the process if a step that waits for it takes too long, so that the step fails with what it has printed. */
export function withDeadline(child, step) {
  const timer = setTimeout(() => child.kill('SIGKILL'), STEP_TIMEOUT_MS);
  return step.finally(() => clearTimeout(timer));
}
