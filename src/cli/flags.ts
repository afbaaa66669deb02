import { Flags } from '@oclif/core';
import { Failure } from './failure.js';
import { parseDuration, parseSize } from './units.js';

/** Runs a parser on a flag's value, and names the flag if the value is refused. */
export function readFlag<Value>(name: string, parse: () => Value): Value {
  try {
    return parse();
  } catch (error) {
    throw error instanceof Failure ? new Failure(error.reason, `--${name}: ${error.message}`, error.hint) : error;
  }
}

/** Its value is in milliseconds. Give `defaultHelp` beside a `default`, so that help shows a unit. */
export const durationFlag = Flags.custom<number>({
  helpValue: 'DURATION',
  parse: async (text) => parseDuration(text),
});

/** Its value is in bytes. */
export const sizeFlag = Flags.custom<number>({ helpValue: 'SIZE', parse: async (text) => parseSize(text) });
