import { collectionOf, databaseOf, type Namespace } from '../../base/namespace.js';
import { type AccountId, ANY_RESOURCE, type Privilege, type Role } from './account.js';
import { type Action, CLUSTER, databaseTarget, EVERY_DATABASE, type Target } from './actions.js';

/** As in MongoDB, a privilege on every database leaves these out. `config` shows the `_id`s that bound ranges. */
const RESERVED_DATABASES = new Set(['config.', 'local.']);

/** Returns these roles and all the roles that they inherit from, each once. */
export function withInherited(ids: readonly AccountId[], find: (id: AccountId) => Role | undefined): Role[] {
  const reached = new Set(ids);
  const roles: Role[] = [];
  for (const id of reached) {
    const role = find(id);
    if (role) roles.push(role);
    for (const inherited of role?.roles ?? []) reached.add(inherited);
  }
  return roles;
}

/** Privileges, merged so that checking one takes a few lookups however many roles they came from. */
export class Grants {
  readonly #actions = new Map<Target, Set<Action>>();

  constructor(privileges: readonly Privilege[]) {
    for (const { resource, actions } of privileges) {
      for (const action of actions) this.#actions.set(resource, (this.#actions.get(resource) ?? new Set()).add(action));
    }
  }

  static of(roles: readonly Role[]): Grants {
    return new Grants(roles.flatMap(({ privileges }) => privileges));
  }

  get isEmpty(): boolean {
    return this.#actions.size === 0;
  }

  /** Lists one privilege for each resource. */
  get privileges(): Privilege[] {
    return [...this.#actions].map(([resource, actions]) => ({ resource, actions: [...actions].sort() }));
  }

  allows(action: Action, target: Target): boolean {
    if (this.#holds(action, ANY_RESOURCE) || this.#holds(action, target)) return true;
    if (target === CLUSTER) return false;
    const dot = target.indexOf('.');
    const database = target.slice(0, dot + 1);
    if (this.#holds(action, database)) return true;
    if (RESERVED_DATABASES.has(database)) return false;
    return this.#holds(action, EVERY_DATABASE) || this.#holds(action, target.slice(dot));
  }

  /** Whether there is any privilege on the collection, which is what lets a user see that it exists. */
  reachesCollection(namespace: Namespace): boolean {
    const database = databaseTarget(databaseOf(namespace));
    const resources = [ANY_RESOURCE, database, namespace];
    if (!RESERVED_DATABASES.has(database)) resources.push(EVERY_DATABASE, `.${collectionOf(namespace)}`);
    return resources.some((resource) => this.#actions.has(resource));
  }

  #holds(action: Action, resource: Target): boolean {
    const actions = this.#actions.get(resource);
    return actions !== undefined && (actions.has(action) || actions.has('anyAction'));
  }
}
