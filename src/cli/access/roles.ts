import { Flags } from '@oclif/core';
import { Failure } from '../failure.js';
import { namespaceOf, parseScope, type Scope } from '../input/namespace.js';
import { unquote } from '../units.js';

export interface RoleName {
  readonly role: string;
  readonly db: string;
}

/** Every database has these roles. Without `@database` they would be those of `admin`, which is seldom meant. */
const DATABASE_ROLES = ['read', 'readWrite', 'dbAdmin', 'dbOwner', 'userAdmin'];

/** `root`, or `read@shop`. */
function parseRole(input: string): RoleName {
  const text = unquote(input);
  const [, role = text, db] = /^(.+)@([^@]+)$/s.exec(text) ?? [];
  const ofDatabase = DATABASE_ROLES.find((name) => name.toLowerCase() === role.toLowerCase());
  if (db || !ofDatabase) return { role: ofDatabase ?? role, db: db ?? 'admin' };
  throw new Failure(
    'usage',
    `The role ${ofDatabase} applies to one database.`,
    `Name the database, as in ${ofDatabase}@shop.`,
  );
}

export const formatRole = ({ role, db }: RoleName): string =>
  db === 'admin' && !DATABASE_ROLES.includes(role) ? role : `${role}@${db}`;

/** The role that may watch the scope, and nothing else. It is made when it is first granted. */
export const watchRoleOf = (scope: Scope): RoleName => ({ role: `watch:${namespaceOf(scope) || '*'}`, db: 'admin' });

export const RIGHTS_FLAGS = {
  watch: Flags.custom<Scope>({
    summary: "A collection or a database that the user may watch and read, or '*' for all of them.",
    helpValue: 'NAMESPACE',
    parse: async (text) => (unquote(text) === '*' ? {} : parseScope(text)),
  })({ multiple: true, multipleNonGreedy: true }),
  role: Flags.custom<RoleName>({
    summary: 'A role for the whole cluster, such as root, or for one database, such as readWrite@shop.',
    helpValue: 'ROLE',
    parse: async (text) => parseRole(text),
  })({ multiple: true, multipleNonGreedy: true }),
};

export interface Rights {
  readonly watch?: Scope[] | undefined;
  readonly role?: RoleName[] | undefined;
}

export const rolesOf = ({ role = [], watch = [] }: Rights): RoleName[] => [...role, ...watch.map(watchRoleOf)];

export function requireRights(rights: Rights): void {
  if (rolesOf(rights).length === 0) throw new Failure('usage', 'Name what to change, with --watch or --role.');
}
