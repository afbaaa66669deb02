import { Doc } from '../../../engine/base/bson/document.js';
import { FieldReader } from '../../../engine/base/bson/fields.js';
import { formatValue } from '../../../engine/base/bson/format.js';
import type { Value } from '../../../engine/base/bson/value.js';
import { CommandError, unsupported } from '../../../engine/base/errors.js';
import { ACCOUNT_NAME_BYTES_MAX } from '../../../engine/base/limits.js';
import { checkDatabaseName, collectionOf, databaseOf } from '../../../engine/base/namespace.js';
import {
  type AccountId,
  ANY_RESOURCE,
  accountId,
  homeOf,
  nameOf,
  type Privilege,
} from '../../../engine/storage/access/account.js';
import { ACTIONS, type Action, CLUSTER, type Target } from '../../../engine/storage/access/actions.js';
import { Grants } from '../../../engine/storage/access/grants.js';
import type { Request } from '../../requests/request.js';

// Users, roles and privileges as MongoDB's commands write them.

type Kind = 'user' | 'role';

/** A name in `database`, or a document such as `{role, db}`. */
export function readId(value: Value | undefined, kind: Kind, database: string): AccountId {
  if (value instanceof Doc) {
    const fields = new FieldReader(value, kind);
    const [name, home] = [fields.string(kind) ?? fields.missing(kind), fields.string('db') ?? fields.missing('db')];
    fields.finish();
    return readId(name, kind, home);
  }
  checkDatabaseName(database);
  if (typeof value === 'string' && /^[^\0]+$/.test(value) && Buffer.byteLength(value) <= ACCOUNT_NAME_BYTES_MAX) {
    return accountId(database, value);
  }
  throw new CommandError(
    'BadValue',
    `The name of a ${kind} must be a string of 1 to ${ACCOUNT_NAME_BYTES_MAX} bytes, without a NUL`,
  );
}

/** The user or role that a command is about, which is always one of the command's database. */
export function subjectOf({ argument, database, name }: Request, kind: Kind): AccountId {
  if (typeof argument === 'string') return readId(argument, kind, database);
  throw new CommandError('TypeMismatch', `${name} takes the name of a ${kind}`);
}

export function readRoles({ fields, database }: Request): AccountId[] | undefined {
  const roles = fields.array('roles');
  return roles && [...new Set(roles.map((role) => readId(role, 'role', database)))];
}

export function readSomeRoles(request: Request): AccountId[] {
  const roles = readRoles(request);
  if (roles?.length) return roles;
  throw new CommandError('BadValue', `${request.name} command requires a non-empty "roles" array`);
}

export function readPrivileges({ fields, name }: Request): Privilege[] | undefined {
  const privileges = fields.documents('privileges')?.map((document) => {
    const privilege = new FieldReader(document, `${name}.privileges`);
    const resource = readResource(privilege.document('resource') ?? privilege.missing('resource'));
    const actions = (privilege.array('actions') ?? privilege.missing('actions')).map(readAction);
    privilege.finish();
    return { resource, actions };
  });
  return privileges && new Grants(privileges).privileges;
}

export function refuseRestrictions({ fields }: Request): void {
  if (fields.array('authenticationRestrictions')?.length) throw unsupported('authenticationRestrictions');
}

function readAction(value: Value): Action {
  const action = ACTIONS.find((known) => known === value);
  if (action) return action;
  throw new CommandError('BadValue', `Unrecognized action: ${formatValue(value)}`);
}

function readResource(document: Doc): Target {
  if (document.fields.length === 1 && document.get('cluster') === true) return CLUSTER;
  if (document.fields.length === 1 && document.get('anyResource') === true) return ANY_RESOURCE;
  const [database, collection] = [document.get('db'), document.get('collection')];
  if (document.fields.length !== 2 || typeof database !== 'string' || typeof collection !== 'string') {
    throw new CommandError(
      'BadValue',
      `A resource is {db, collection}, {cluster: true} or {anyResource: true}, not ${formatValue(document)}`,
    );
  }
  if (database) checkDatabaseName(database);
  return `${database}.${collection}`;
}

export const idDocument = (id: AccountId, kind: Kind): Doc => Doc.from({ [kind]: nameOf(id), db: homeOf(id) });

export const roleDocuments = (ids: readonly AccountId[]): Doc[] => ids.map((id) => idDocument(id, 'role'));

export const privilegeDocuments = ({ privileges }: Grants): Doc[] =>
  privileges.map(({ resource, actions }) => Doc.from({ resource: resourceDocument(resource), actions }));

function resourceDocument(resource: Target): Doc {
  if (resource === CLUSTER) return Doc.from({ cluster: true });
  if (resource === ANY_RESOURCE) return Doc.from({ anyResource: true });
  return Doc.from({ db: databaseOf(resource), collection: collectionOf(resource) });
}
