import { connectionStatus } from './connection-status.js';
import {
  createRole,
  dropAllRolesFromDatabase,
  dropRole,
  grantPrivilegesToRole,
  grantRolesToRole,
  revokePrivilegesFromRole,
  revokeRolesFromRole,
  updateRole,
} from './roles.js';
import { rolesInfo } from './roles-info.js';
import { logout, saslContinue, saslStart } from './sasl.js';
import {
  createUser,
  dropAllUsersFromDatabase,
  dropUser,
  grantRolesToUser,
  revokeRolesFromUser,
  updateUser,
} from './users.js';
import { usersInfo } from './users-info.js';

export const ACCESS_COMMANDS = {
  connectionStatus,
  createRole,
  createUser,
  dropAllRolesFromDatabase,
  dropAllUsersFromDatabase,
  dropRole,
  dropUser,
  grantPrivilegesToRole,
  grantRolesToRole,
  grantRolesToUser,
  logout,
  revokePrivilegesFromRole,
  revokeRolesFromRole,
  revokeRolesFromUser,
  rolesInfo,
  saslContinue,
  saslStart,
  updateRole,
  updateUser,
  usersInfo,
};
