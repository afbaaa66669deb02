import { join } from 'node:path';
import { Args, Flags } from '@oclif/core';
import { OWNER_URI_FILE } from '../daemon/access/exposure.js';
import { readPassword } from './access/password.js';
import { formatRole } from './access/roles.js';
import { type UserInfo, Users } from './access/users.js';
import { ClientCommand } from './client-command.js';
import { Failure } from './failure.js';
import { shellWord } from './help/hints.js';
import { requiredArg } from './input/flags.js';
import { readTextFile } from './input/text-file.js';
import { printable } from './output/terminal.js';

export const USER_ARGS = {
  name: requiredArg("The user's name."),
};

export const USER_FLAGS = {
  db: Flags.string({
    summary: 'The database that the user is defined in, and logs in to. The default is admin.',
    helpValue: 'DATABASE',
  }),
  'data-dir': Flags.string({
    summary:
      'The data directory of a node that runs on this machine. Whoever can read it needs no URI and no password.',
    helpValue: 'DIR',
  }),
};

export const NEW_PASSWORD_FLAGS = {
  'new-password-file': Flags.string({
    summary: 'A file that holds the new password. Otherwise it is asked for, or read from standard input.',
    helpValue: 'FILE',
  }),
};

/** For the commands that read a new password, which a user may well have typed after the name. */
export const STRAY_PASSWORD_ARGS = {
  password: Args.string({
    hidden: true,
    ignoreStdin: true,
    async parse() {
      throw new Failure(
        'usage',
        'Only the name goes on the command line.',
        'The password is asked for, or read from --new-password-file.',
      );
    },
  }),
};

export const readNewPassword = (name: string, path: string | undefined): Promise<string> =>
  readPassword('--new-password-file', path, `New password of ${name}`, 'Once more');

export abstract class UserCommand extends ClientCommand {
  protected async users(flags: {
    uri: string;
    db?: string | undefined;
    'data-dir'?: string | undefined;
  }): Promise<Users> {
    const { uri, db = 'admin', 'data-dir': dataDir } = flags;
    return new Users(await this.connect(dataDir === undefined ? uri : await ownerUriIn(dataDir)), db);
  }

  /** Says what the user has now. */
  protected report(lead: string, info: UserInfo): UserInfo {
    this.log(printable(`${lead} ${info.user}. Roles: ${info.roles.map(formatRole).join(', ') || 'none'}.`));
    return info;
  }
}

async function ownerUriIn(dataDir: string): Promise<string> {
  const uri = await readTextFile(join(dataDir, OWNER_URI_FILE));
  if (uri) return uri.trim();
  throw new Failure(
    'unreachable',
    `No node is running on ${dataDir}.`,
    `Start one with \`tesela start --data-dir ${shellWord(dataDir)}\`.`,
  );
}
