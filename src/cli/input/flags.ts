import { Args, Flags } from '@oclif/core';
import { Failure } from '../failure.js';
import { formatDuration, parseDuration } from '../units.js';

/** Its value is in milliseconds. */
export const durationFlag = Flags.custom<number>({
  helpValue: 'DURATION',
  defaultHelp: async ({ options }) =>
    typeof options.default === 'number' ? formatDuration(options.default) : undefined,
  parse: async (text) => parseDuration(text),
});

/** An unset shell variable must not stand for the current directory. */
export async function parseDirectory(text: string): Promise<string> {
  if (!text.trim()) throw new Failure('usage', 'The name of the directory is empty.');
  return text;
}

export const directoryArg = Args.custom<string>({ ignoreStdin: true, parse: parseDirectory });

/** For a command that shows what it will do, and asks before it does it. */
export const CONFIRMATION_FLAGS = {
  'dry-run': Flags.boolean({ summary: 'Show what would be done, and change nothing.' }),
  yes: Flags.boolean({ char: 'y', summary: 'Go ahead without asking.' }),
};

/** Without `ignoreStdin`, oclif takes a missing argument from standard input. */
export const requiredArg = (description: string) => Args.string({ description, required: true, ignoreStdin: true });
