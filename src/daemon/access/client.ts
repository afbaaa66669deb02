import type { FieldReader } from '../../engine/base/bson/fields.js';
import type { Value } from '../../engine/base/bson/value.js';
import type { Namespace } from '../../engine/base/namespace.js';
import type { AccountId } from '../../engine/storage/access/account.js';
import type { Need } from '../../engine/storage/access/actions.js';
import type { Grants } from '../../engine/storage/access/grants.js';

// What access control needs to know of a connection and of a request.

/** Who a connection has proved to be. */
export interface Login {
  readonly id: AccountId;
  readonly uuid: string;
  /** What MongoDB calls the `uid` of this user's sessions, in base64url. */
  readonly digest: string;
  /** What the user held at `version` of the accounts. Undefined if the user had been dropped by then. */
  grants: Grants | undefined;
  version: number;
}

export interface Client {
  /** Its IP address. */
  readonly host: string;
  readonly isLoopback: boolean;
  /** It may only ask how the node is, which it can do while the journal is away. */
  readonly isHealthProbe?: boolean;
  login: Login | undefined;
}

export interface GuardedRequest {
  readonly name: string;
  readonly argument: Value | undefined;
  readonly database: string;
  readonly namespace: Namespace;
  readonly fullNamespace: Namespace;
  readonly fields: FieldReader;
  readonly connection: Client;
  /** What the request was found to need, and the version of the accounts that last allowed it. */
  needs: readonly Need[];
  checkedVersion: number;
}
