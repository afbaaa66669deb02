import { randomUUID } from 'node:crypto';
import { checkFormat } from '../../engine/base/format.js';
import type { EtcdClient } from '../etcd/client.js';
import type { JournalOrigin } from '../etcd/journal.js';
import { KEYS } from '../etcd/keys.js';
import type { StoredRoster } from './roster-store.js';

/** Of the keys in etcd. It leads the identity, so a node of another format fails every compare. */
const FORMAT = 1;

/**
 * Claims an empty etcd for a new journal. A claim that an interrupted founding by the same directory left is taken
 * over, as long as no record has followed it.
 *
 * @param applicant Names the founder's directory.
 */
export async function beginJournal(
  client: EtcdClient,
  roster: StoredRoster,
  base: number,
  applicant: string,
): Promise<JournalOrigin> {
  const identity = [FORMAT, applicant, randomUUID()].join('/');
  for (;;) {
    const { count } = await client.request('Range', { key: '\0', rangeEnd: '\0', countOnly: true });
    const [claim] = (await client.request('Range', { key: KEYS.identity })).kvs;
    const [format, claimant] = claim?.value.toString().split('/') ?? [];
    if (claim) checkFormat('The journal in etcd', Number(format), FORMAT);
    if (claim?.value.toString() === identity) return { identity, base, revision: Number(claim.modRevision) };
    // The claim and the roster are the two keys that founding writes.
    if (Number(count) > (claimant === applicant ? 2 : 0)) {
      throw new Error(
        claim
          ? 'That etcd already holds a Tesela cluster. Join it with a token from `tesela node invite`.'
          : `That etcd holds other keys (${count}). Tesela compacts the whole of its etcd, so it needs one to itself.`,
      );
    }
    await client.request('Txn', {
      compare: [{ key: KEYS.identity, target: 'MOD_REVISION', modRevision: claim?.modRevision ?? '0' }],
      success: [
        { put: { key: KEYS.identity, value: Buffer.from(identity) } },
        { put: { key: KEYS.roster, value: Buffer.from(JSON.stringify(roster)) } },
      ],
    });
  }
}
