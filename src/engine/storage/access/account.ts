import type { Doc } from '../../base/bson/document.js';
import type { Action, Target } from './actions.js';

// Users and roles as the journal and the store hold them. These names and shapes are a stored format.

/** `database.name`. The name may hold dots of its own. */
export type AccountId = string;

export interface Privilege {
  /** Any `Target`, `.orders` for the collections of that name in every database, or `ANY_RESOURCE`. */
  readonly resource: Target;
  readonly actions: readonly Action[];
}

export const ANY_RESOURCE: Target = 'any';

/** What SCRAM-SHA-256 checks a password against, in base64. It is not enough to log in with. */
export interface Verifier {
  readonly salt: string;
  readonly iterations: number;
  readonly storedKey: string;
  readonly serverKey: string;
}

export interface User {
  readonly id: AccountId;
  /** A UUID in hexadecimal, which tells a user from an earlier one of the same name. */
  readonly uuid: string;
  readonly roles: readonly AccountId[];
  readonly verifier: Verifier;
  readonly customData: Doc | undefined;
}

export interface Role {
  readonly id: AccountId;
  /** The roles that it inherits from. */
  readonly roles: readonly AccountId[];
  readonly privileges: readonly Privilege[];
}

/** A drop without a name drops all the users, or all the roles, of the database. */
export type AccountChange =
  | { readonly kind: 'putUser'; readonly user: User }
  | { readonly kind: 'putRole'; readonly role: Role }
  | { readonly kind: 'dropUsers' | 'dropRoles'; readonly database: string; readonly name?: string };

export const accountId = (database: string, name: string): AccountId => `${database}.${name}`;
export const nameOf = (id: AccountId): string => id.slice(id.indexOf('.') + 1);
/** The database that it is defined in. */
export const homeOf = (id: AccountId): string => id.slice(0, id.indexOf('.'));
/** As MongoDB writes it: `name@database`. */
export const describeAccount = (id: AccountId): string => `${nameOf(id)}@${homeOf(id)}`;
