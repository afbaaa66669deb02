import { execute, type Interfaces, settings } from '@oclif/core';

/** What was typed after `tesela`. */
export interface Invocation {
  readonly args: string[];
  /**
   * The command or the topic that it names. oclif loads every command that it can find before it runs one, so it is
   * shown only these. Undefined if it has to see them all.
   */
  readonly name: string | undefined;
}

export function readInvocation(isKnown: (name: string) => boolean): Invocation {
  const typed = process.argv.slice(2);
  const args = typed[0] === 'help' ? [...typed.slice(1), '--help'] : typed;
  const [name = ''] = args;
  return { args, name: name !== 'completion' && /^[a-z]+$/.test(name) && isKnown(name) ? name : undefined };
}

export async function runCommand({ args }: Invocation, root: string, pjson: Interfaces.PJSON): Promise<void> {
  // Commands are always compiled, so oclif need not look for a TypeScript compiler.
  settings.enableAutoTranspile = false;
  // Otherwise oclif looks the shell up in /etc/passwd, and fails for a container's user who is not in it.
  process.env.SHELL ??= '/bin/sh';
  await execute({ args, loadOptions: { root, pjson, userPlugins: false } });
}
