import type { Command, Interfaces } from '@oclif/core';

export const SHELLS = ['bash', 'zsh', 'fish'] as const;

/** What may follow some words: further words of a command, or that command's flags and arguments. */
interface Place {
  readonly words: string;
  readonly next: readonly string[];
  readonly flags: readonly Command.Flag.Cached[];
}

/** The deepest first, so that the first place whose words begin the line is the right one. */
function placesOf({ commands }: Interfaces.Config): Place[] {
  const shown = commands.filter(({ hidden }) => !hidden).map((command) => ({ command, path: command.id.split(':') }));
  const below = (prefix: string[]) => {
    const within = shown.filter(({ path }) => prefix.every((word, at) => path[at] === word));
    return [...new Set(within.flatMap(({ path }) => path[prefix.length] ?? []))].sort();
  };
  const leaves = shown.map(({ command, path }) => ({
    words: path.join(' '),
    next: Object.values(command.args)[0]?.options ?? [],
    flags: Object.values(command.flags).filter(({ hidden }) => !hidden),
  }));
  const topics = below([]).map((word) => ({ words: word, next: below([word]), flags: [] }));
  return [...leaves, ...topics.filter(({ next }) => next.length > 0), { words: '', next: below([]), flags: [] }];
}

const valuesOf = (flag: Command.Flag.Cached): readonly string[] => (flag.type === 'option' && flag.options) || [];

/** With nothing to offer, the shell falls back on file names. */
function bashScript(places: readonly Place[]): string {
  const cases = places.flatMap(({ words, next, flags }) => {
    const line = `"${words && `${words} `}"`;
    const valued = flags.filter((flag) => valuesOf(flag).length > 0);
    const names = [...flags.map(({ name }) => `--${name}`), '--help'];
    return [
      ...valued.map((flag) => `    ${line}*"--${flag.name} ") choices="${valuesOf(flag).join(' ')}" ;;`),
      `    ${line}*) choices="${next.join(' ')}" flags="${names.join(' ')}" ;;`,
    ];
  });
  return `_tesela() {
  local current="\${COMP_WORDS[COMP_CWORD]}" line="" choices="" flags="" at
  for ((at = 1; at < COMP_CWORD; at++)); do line="$line\${COMP_WORDS[at]} "; done
  case "$line" in
${cases.join('\n')}
  esac
  case "$current" in -*) choices="$flags" ;; esac
  COMPREPLY=($(compgen -W "$choices" -- "$current"))
}
complete -o default -F _tesela tesela`;
}

function fishScript(places: readonly Place[]): string {
  const quoted = (text: string) => `'${text.replace(/['\\]/g, '\\$&')}'`;
  const lines = places.flatMap(({ words, next, flags }) => {
    const when = (test: string) => `complete -c tesela -n ${quoted(`string match -q -- "${test}" "$(__tesela_line)"`)}`;
    const line = words && `${words} `;
    const flagLines = flags.map((flag) => {
      const value = valuesOf(flag).length > 0 ? ` -x -a ${quoted(valuesOf(flag).join(' '))}` : ' -r';
      return `${when(`${line}*`)} -l ${flag.name}${flag.type === 'option' ? value : ''} -d ${quoted(flag.summary ?? '')}`;
    });
    return [...(next.length > 0 ? [`${when(line)} -f -a ${quoted(next.join(' '))}`] : []), ...flagLines];
  });
  return `function __tesela_line
  for word in (commandline -opc)[2..]; printf '%s ' $word; end
end
complete -c tesela -l help -d 'Show help.'
${lines.join('\n')}`;
}

/** The script holds every word, so pressing Tab starts no program. */
export function completionScript(shell: (typeof SHELLS)[number], config: Interfaces.Config): string {
  const places = placesOf(config);
  if (shell === 'fish') return fishScript(places);
  return `${shell === 'zsh' ? 'autoload -U +X bashcompinit && bashcompinit\n' : ''}${bashScript(places)}`;
}
