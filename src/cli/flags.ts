import { Flags } from '@oclif/core';
import { parseDuration, parseSize } from './units.js';

/** Its value is in milliseconds. Give `defaultHelp` beside a `default`, so that help shows a unit. */
export const durationFlag = Flags.custom<number>({
  helpValue: 'DURATION',
  parse: async (text) => parseDuration(text),
});

/** Its value is in bytes. */
export const sizeFlag = Flags.custom<number>({ helpValue: 'SIZE', parse: async (text) => parseSize(text) });
