import { BaseSequencer } from 'vitest/node';

/** A sequencer that starts these files first. In a fresh clone vitest knows no durations, and goes by a file's size. */
export const startingWith = (paths) =>
  class extends BaseSequencer {
    async sort(files) {
      const sorted = await super.sort(files);
      const first = paths.flatMap((path) => sorted.filter(({ moduleId }) => moduleId.endsWith(path)));
      return [...new Set([...first, ...sorted])];
    }
  };
