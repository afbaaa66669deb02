import { randomUUID } from 'node:crypto';
import type { WriteCore } from '../../engine/cluster/core.js';
import { accountId, type Verifier } from '../../engine/storage/access/account.js';
import { ROOT_ROLE } from '../../engine/storage/access/built-in-roles.js';
import { isApplied } from '../../engine/storage/journal/record.js';

/**
 * Makes the user `admin` unless the cluster has a user. Every node does this before it serves, so a new cluster is
 * never open, whichever node is first and wherever another was interrupted. Only one of their records is applied.
 */
export async function ensureFirstUser(
  { state, writer, log }: Pick<WriteCore, 'state' | 'writer' | 'log'>,
  verifier: Verifier,
): Promise<void> {
  const { accounts } = state;
  const uuid = randomUUID().replaceAll('-', '');
  const user = { id: accountId('admin', 'admin'), uuid, roles: [ROOT_ROLE], verifier, customData: undefined };
  const change = { kind: 'putUser', user } as const;
  while (!accounts.hasUsers) {
    const verdict = await writer.control({ kind: 'accounts', change, replacesVersion: accounts.version });
    if (isApplied(verdict)) log.info({ user: 'admin' }, 'made the first user');
  }
}
