import { Flags } from '@oclif/core';
import { DEFAULT_URI, maskUri } from '../client/connection.js';
import { checkUri } from '../client/uri.js';
import { Failure } from '../failure.js';
import { readPassword } from './password.js';

export const LOGIN_FLAGS = {
  user: Flags.string({
    summary: 'Log in as this user. Without --password-file, the password is asked for.',
    helpValue: 'NAME',
    helpGroup: 'GLOBAL',
    env: 'TESELA_USER',
  }),
  'password-file': Flags.string({
    summary: 'A file that holds the password to log in with, or - for standard input.',
    helpValue: 'FILE',
    helpGroup: 'GLOBAL',
    env: 'TESELA_PASSWORD_FILE',
  }),
  tls: Flags.boolean({
    summary: 'Connect over TLS. Put any other TLS options in the URI.',
    helpGroup: 'GLOBAL',
  }),
  'tls-ca': Flags.string({
    summary: "Connect over TLS, and trust this authority: cluster/ca.crt in a node's data directory, or your own.",
    helpValue: 'FILE',
    helpGroup: 'GLOBAL',
    env: 'TESELA_TLS_CA',
  }),
  // It is declared only to be refused, because the error for an unknown flag would print the password.
  password: Flags.string({
    hidden: true,
    async parse() {
      throw new Failure(
        'usage',
        'There is no --password, because other users of the machine can read a command line.',
        'Leave it out to be asked for the password, or use --password-file.',
      );
    },
  }),
};

interface LoginFlags {
  readonly uri?: string;
  readonly user?: string | undefined;
  readonly 'password-file'?: string | undefined;
  readonly tls?: boolean | undefined;
  readonly 'tls-ca'?: string | undefined;
}

const URI = /^(mongodb(?:\+srv)?:\/\/)(?:([^:@/?]*)(?::([^@/]*))?@)?([^@/?]+)\/?([^@?]*)(?:\?(.*))?$/s;

/**
 * Leaves out what `TESELA_USER` and `TESELA_PASSWORD_FILE` say, where a login that was typed in `--uri` says otherwise.
 * The password of one server's administrator must not be tried on another.
 */
export function withoutOverruledVariables(flags: LoginFlags, isTyped: (flag: string) => boolean): LoginFlags {
  const [, , uriUser, uriPassword] = URI.exec(flags.uri ?? '') ?? [];
  if (!uriUser || !isTyped('uri') || isTyped('user')) return flags;
  const isAnotherLogin =
    Boolean(uriPassword) || (flags.user !== undefined && encodeURIComponent(flags.user) !== uriUser);
  const passwordFile = isAnotherLogin && !isTyped('password-file') ? undefined : flags['password-file'];
  return { ...flags, user: undefined, 'password-file': passwordFile };
}

/** The URI with the login and TLS flags in it, so that it is all that a command needs to reach any node. */
export async function completeUri(flags: LoginFlags): Promise<string> {
  const { uri = DEFAULT_URI, 'password-file': passwordFile, 'tls-ca': authority } = flags;
  checkUri(uri);
  const [, scheme, uriUser, uriPassword, hosts, database, query = ''] = URI.exec(uri) ?? [];
  // A URI that does not match is left for the driver, whose error says what is wrong with it.
  if (!scheme) return uri;
  if (uriPassword) hideFromProcessList();

  const user = flags.user === undefined ? uriUser : encodeURIComponent(flags.user);
  if (!user && passwordFile !== undefined) {
    throw new Failure(
      'usage',
      '--password-file is for logging in, and no user is named.',
      "Add --user. A new user's password goes in --new-password-file.",
    );
  }
  const read = () => readPassword('--password-file', passwordFile, `Password of ${flags.user ?? user}`);
  const isGiven = uriPassword && user === uriUser && passwordFile === undefined;
  const login = user ? `${user}:${isGiven ? uriPassword : encodeURIComponent(await read())}@` : '';

  let options = query;
  if (flags.tls || authority) options = withOption(options, 'tls', 'true');
  if (authority) options = withOption(options, 'tlsCAFile', authority);
  return `${scheme}${login}${hosts}${database || options ? `/${database}` : ''}${options && `?${options}`}`;
}

function withOption(query: string, name: string, value: string): string {
  const others = query
    .split('&')
    .filter((option) => option && !option.toLowerCase().startsWith(`${name.toLowerCase()}=`));
  return [...others, `${name}=${encodeURIComponent(value)}`].join('&');
}

/** Masks the password of every URI on the command line, as other users of the machine see it. */
export function hideFromProcessList(): void {
  const words = process.argv.slice(2);
  const masked = words.map((word) => word.replace(/[\w+]+:\/\/[^:@/]*:.*@.*/s, maskUri));
  if (masked.some((word, at) => word !== words[at])) process.title = ['tesela', ...masked].join(' ');
}
