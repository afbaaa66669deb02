import { type Action, CLUSTER, databaseTarget, type Need, needs } from '../../engine/storage/access/actions.js';
import type { GuardedRequest } from './client.js';

/**
 * What a client must hold to run a command. The dispatcher checks it before `run`.
 *
 * Most commands declare `onCollection('find')`, `onDatabase('dbStats')` or `onCluster('serverStatus')`. One whose
 * needs depend on its fields gives a function of the request, built from `needs(target, ...actions)`, and names
 * every collection that it will touch; `pipelineNeeds` finds those of a pipeline. `ANY_PRIVILEGE` is for a command
 * that keeps to what its user owns or may see, and `HANDSHAKE` for the few that run before a login. A user with no
 * privilege at all is refused even an empty list, and only gets to give up what is its own: that is `OWNERSHIP`.
 *
 * The function may read `request.fields`, which leaves them for `run`. It is not called while there are no users.
 */
export type Privileges<R> = typeof HANDSHAKE | typeof ANY_PRIVILEGE | Declaration<R>;
export type Declaration<R> = (request: R) => readonly Need[] | typeof OWNERSHIP;

export const HANDSHAKE = 'handshake';
export const ANY_PRIVILEGE = 'any privilege';
export const OWNERSHIP = 'ownership';

/** On the collection that the command's first field names. */
export const onCollection =
  (...actions: Action[]) =>
  ({ namespace }: GuardedRequest) =>
    needs(namespace, ...actions);

/** For the commands on `admin` whose first field is `database.collection`. */
export const onFullNamespace =
  (...actions: Action[]) =>
  ({ fullNamespace }: GuardedRequest) =>
    needs(fullNamespace, ...actions);

export const onDatabase =
  (...actions: Action[]) =>
  ({ database }: GuardedRequest) =>
    needs(databaseTarget(database), ...actions);

export const onCluster =
  (...actions: Action[]) =>
  () =>
    needs(CLUSTER, ...actions);

/** Of a write to `namespace`, which needs one action more if it skips the collection's validator. */
export const writeNeeds = ({ fields }: GuardedRequest, namespace: string, ...actions: Action[]): Need[] =>
  fields.flag('bypassDocumentValidation')
    ? needs(namespace, ...actions, 'bypassDocumentValidation')
    : needs(namespace, ...actions);
