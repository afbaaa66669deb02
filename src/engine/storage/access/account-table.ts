import { type AccountChange, type AccountId, homeOf, nameOf, type Role, type User } from './account.js';
import { builtInRole } from './built-in-roles.js';
import { Grants, withInherited } from './grants.js';

/** What a `Map` and a `SavedMap` have in common. */
interface Entries<Account> {
  readonly size: number;
  get(id: AccountId): Account | undefined;
  set(id: AccountId, account: Account): void;
  delete(id: AccountId): void;
  entries(): Iterable<[AccountId, Account]>;
}

const sorted = <Account>(entries: Entries<Account>, database: string | undefined): Account[] =>
  [...entries.entries()]
    .filter(([id]) => database === undefined || homeOf(id) === database)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, account]) => account);

/** Users and roles, and what they add up to. */
export class AccountTable {
  readonly #users: Entries<User>;
  readonly #roles: Entries<Role>;

  constructor(users: Entries<User>, roles: Entries<Role>) {
    this.#users = users;
    this.#roles = roles;
  }

  get hasUsers(): boolean {
    return this.#users.size > 0;
  }

  get size(): number {
    return this.#users.size + this.#roles.size;
  }

  user(id: AccountId): User | undefined {
    return this.#users.get(id);
  }

  role(id: AccountId): Role | undefined {
    return this.#roles.get(id) ?? builtInRole(id);
  }

  /** Lists the users of one database or of all, in order of id. */
  users(database?: string): User[] {
    return sorted(this.#users, database);
  }

  customRoles(database?: string): Role[] {
    return sorted(this.#roles, database);
  }

  withInherited(roles: readonly AccountId[]): Role[] {
    return withInherited(roles, (id) => this.role(id));
  }

  grantsOf(roles: readonly AccountId[]): Grants {
    return Grants.of(this.withInherited(roles));
  }

  /** A copy that shows what a change would lead to. */
  after(change: AccountChange): AccountTable {
    const copy = new AccountTable(new Map(this.#users.entries()), new Map(this.#roles.entries()));
    copy.change(change);
    return copy;
  }

  protected change(change: AccountChange): void {
    if (change.kind === 'putUser') return void this.#users.set(change.user.id, change.user);
    if (change.kind === 'putRole') return void this.#roles.set(change.role.id, change.role);
    const entries: Entries<unknown> = change.kind === 'dropUsers' ? this.#users : this.#roles;
    for (const [id] of entries.entries()) {
      if (homeOf(id) === change.database && nameOf(id) === (change.name ?? nameOf(id))) entries.delete(id);
    }
    // A role that is made again under its old name must not fall to those who held the old one.
    this.#forgetDroppedRoles(this.#users);
    this.#forgetDroppedRoles(this.#roles);
  }

  #forgetDroppedRoles<Account extends User | Role>(entries: Entries<Account>): void {
    for (const [id, account] of entries.entries()) {
      const roles = account.roles.filter((role) => this.role(role));
      if (roles.length < account.roles.length) entries.set(id, { ...account, roles });
    }
  }
}
