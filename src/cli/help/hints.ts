// A hint names a command in backticks, and that command must work as it is pasted.

/** The flags that say how to reach a cluster. */
const CONNECTION_FLAGS = new Set(['uri', 'user', 'password-file', 'tls', 'tls-ca']);

/** The commands in a text that talk to a cluster, and have not been given a whole command line already. */
const CLIENT_COMMAND = /`(tesela (?:backup|config|consumer|history|node|op|range|status|stream|token|user)\b[^`]*)`/g;

/** A flag or an argument, as it was typed. */
export interface Word {
  readonly flag?: string;
  readonly value?: string | undefined;
}

/** Quoted for a POSIX shell, if it needs to be. */
export const shellWord = (text: string): string =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

/** A URI that may be printed and still used. The password that it lacks is asked for. */
const withoutSecrets = (uri: string): string =>
  uri
    .replace(/^((?:[\w+]+:\/\/)?[^:@/]*):(?!\/\/).*@/s, '$1@')
    .replace(/(?<=[?&])[^=&]*(password|secret|token|properties)[^&]*&?/gi, '')
    .replace(/[?&]$/, '');

export const formatWords = (words: readonly Word[]): string =>
  words
    .map(({ flag, value }) => {
      if (value === undefined) return `--${flag}`;
      const quoted = shellWord(flag === 'uri' ? withoutSecrets(value) : value);
      return flag ? `--${flag}${value.startsWith('-') ? '=' : ' '}${quoted}` : quoted;
    })
    .join(' ');

/** Makes the commands in a text reach the cluster that these words reach. */
export function withConnection(text: string, words: readonly Word[]): string {
  const connection = formatWords(words.filter(({ flag = '' }) => CONNECTION_FLAGS.has(flag)));
  return text.replace(CLIENT_COMMAND, (whole, command: string) =>
    !connection || command.includes(' --uri ') ? whole : `\`${command} ${connection}\``,
  );
}
