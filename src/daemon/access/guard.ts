import { CommandError } from '../../engine/base/errors.js';
import { type AccountId, ANY_RESOURCE, describeAccount, type User } from '../../engine/storage/access/account.js';
import { describeTarget, type Need } from '../../engine/storage/access/actions.js';
import { Grants } from '../../engine/storage/access/grants.js';
import type { Accounts } from '../../engine/storage/state/accounts.js';
import type { Client, GuardedRequest, Login } from './client.js';
import { ANY_PRIVILEGE, type Declaration, HANDSHAKE, OWNERSHIP, type Privileges } from './privileges.js';

export interface AccessOptions {
  /** Whether clients beyond loopback are served too while there are no users. */
  readonly isInsecure?: boolean;
  /** The user that whoever can read the data directory may log in as. */
  readonly owner?: User;
}

const UNRESTRICTED = new Grants([{ resource: ANY_RESOURCE, actions: ['anyAction'] }]);

/** Decides what each connection may do, by the accounts as this node has applied them. */
export class Guard {
  /** Shared by a user's connections, and by users with the same roles. */
  readonly #grantsByRoles = new Map<string, Grants>();
  #cachedVersion = 0;

  constructor(
    private readonly accounts: Accounts,
    private readonly options: AccessOptions,
  ) {}

  findUser(id: AccountId, { isLoopback }: Client): User | undefined {
    const { owner } = this.options;
    return isLoopback && id === owner?.id ? owner : this.accounts.user(id);
  }

  isOwner(user: User | undefined): boolean {
    return user !== undefined && user === this.options.owner;
  }

  /** The user that a connection is logged in as, unless that one has been dropped since. */
  userOf(connection: Client): User | undefined {
    const { login } = connection;
    const user = login && this.findUser(login.id, connection);
    return user?.uuid === login?.uuid ? user : undefined;
  }

  /** Undefined for a stranger: a connection that has to log in, and has not. */
  grantsOf(connection: Client): Grants | undefined {
    const { login } = connection;
    const { version, hasUsers } = this.accounts;
    if (!login) return !hasUsers && (connection.isLoopback || this.options.isInsecure) ? UNRESTRICTED : undefined;
    if (login.version !== version) {
      const user = this.userOf(connection);
      login.grants = user && this.#merge(user.roles);
      login.version = version;
    }
    return login.grants;
  }

  /** Why the request may not run, if it may not. */
  objection<R extends GuardedRequest>(request: R, privileges: Privileges<R>): CommandError | undefined {
    if (privileges === HANDSHAKE) return undefined;
    request.checkedVersion = this.accounts.version;
    const grants = this.grantsOf(request.connection);
    if (!grants) return this.#demandLogin(request);
    if (grants === UNRESTRICTED) return undefined;
    const declared = privileges === ANY_PRIVILEGE ? [] : declare(request, privileges, grants);
    if (declared === OWNERSHIP) return undefined;
    request.needs = declared;
    return judge(request, grants);
  }

  /**
   * Judges a request again if the accounts have changed while it waited. Changes to them and to documents are in one
   * order, so a request that passes this after reading has read nothing that was written after its right ended.
   */
  confirm(request: GuardedRequest): void {
    if (request.checkedVersion === this.accounts.version) return;
    request.checkedVersion = this.accounts.version;
    const grants = this.grantsOf(request.connection);
    const objection = grants ? judge(request, grants) : this.#demandLogin(request);
    if (objection) throw objection;
  }

  #merge(roles: readonly AccountId[]): Grants {
    if (this.#cachedVersion !== this.accounts.version) this.#grantsByRoles.clear();
    this.#cachedVersion = this.accounts.version;
    const key = roles.join('\0');
    const grants = this.#grantsByRoles.get(key) ?? this.accounts.grantsOf(roles);
    this.#grantsByRoles.set(key, grants);
    return grants;
  }

  #demandLogin({ name }: GuardedRequest): CommandError {
    const advice = this.accounts.hasUsers
      ? ''
      : ', and there is no user yet. Add the first through loopback, with `tesela user add`';
    return new CommandError('Unauthorized', `Command ${name} requires authentication${advice}`);
  }
}

function declare<R extends GuardedRequest>(
  request: R,
  declaration: Declaration<R>,
  grants: Grants,
): ReturnType<Declaration<R>> {
  try {
    return request.fields.peek(() => declaration(request));
  } catch (error) {
    // A user with no privileges is told that, and not what else is wrong with the command.
    if (grants.isEmpty && error instanceof CommandError) return [];
    throw error;
  }
}

function judge(request: GuardedRequest, grants: Grants): CommandError | undefined {
  const missing = request.needs.find(({ action, target }) => !grants.allows(action, target));
  return missing || grants.isEmpty ? denial(request, missing) : undefined;
}

/** Tools recognise the words before the colon. */
function denial({ name, database, argument, connection }: GuardedRequest, missing: Need | undefined): CommandError {
  const what =
    name === 'getMore' ? `for getMore with cursor id ${argument}` : `on ${database} to execute command ${name}`;
  const lack = missing
    ? `lacks the action ${missing.action} on ${describeTarget(missing.target)}`
    : 'has no privileges';
  return new CommandError(
    'Unauthorized',
    `not authorized ${what}: ${describeAccount((connection.login as Login).id)} ${lack}`,
  );
}
