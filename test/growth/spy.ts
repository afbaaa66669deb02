import { onTestFinished, vi } from 'vitest';

/** Records the calls of a method until the test ends. */
export function spy(object, method) {
  const watched = vi.spyOn(object, method);
  onTestFinished(() => watched.mockRestore());
  return watched.mock;
}
