import { Flags } from '@oclif/core';
import { formatDuration, parseDuration, parseSize } from './units.js';

/** Its value is in milliseconds. */
export const durationFlag = Flags.custom<number>({
  helpValue: 'DURATION',
  defaultHelp: async ({ options }) =>
    typeof options.default === 'number' ? formatDuration(options.default) : undefined,
  parse: async (text) => parseDuration(text),
});

/** Its value is in bytes. */
export const sizeFlag = Flags.custom<number>({ helpValue: 'SIZE', parse: async (text) => parseSize(text) });
