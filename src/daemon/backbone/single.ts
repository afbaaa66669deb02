import { dirname } from 'node:path';
import { CommandError } from '../../engine/base/errors.js';
import { EmbeddedJournal } from '../journal/embedded.js';
import { hasAuthority, loadAuthority, saveAuthority, successorOf } from '../tls/authority.js';
import { type Backbone, type ClientsCertificate, clusterDirectory, FIRST_NODE } from './backbone.js';

/** The backbone of a node that is on its own: a journal in local files, and nobody to call. */
export function openSingle(journalDirectory: string, certificate?: ClientsCertificate, version?: string): Backbone {
  const journal = new EmbeddedJournal(journalDirectory);
  const refuse = (): Promise<never> =>
    Promise.reject(
      new CommandError('IllegalOperation', 'This is a single node. Restart it with `tesela start --cluster` first.'),
    );
  return {
    mode: 'single',
    nodeId: FIRST_NODE,
    journal,
    peers: { call: refuse, disconnect() {}, serve() {} },
    peerAddress: '',
    nodeIds: [FIRST_NODE],
    roles: {},
    get health() {
      const certificateExpiresAtMs = certificate?.certificateExpiresAtMs;
      const own = { id: FIRST_NODE, version, isAnswering: true, hasMajority: true, certificateExpiresAtMs };
      return { hasMajority: true, nodes: [own] };
    },
    removed: new Promise(() => {}),
    expelled: new Promise(() => {}),
    checkHealth: async () => {},
    donors: async () => [],
    invite: refuse,
    checkRemoval: refuse,
    remove: refuse,
    rotateKeys: () => rotateAuthority(clusterDirectory(dirname(journalDirectory)), certificate),
    close: () => journal.close(),
  };
}

async function rotateAuthority(directory: string, certificate: ClientsCertificate | undefined): Promise<string> {
  if (!hasAuthority(directory)) {
    throw new CommandError('IllegalOperation', 'This node has no authority, since it has never run with --tls.');
  }
  const successor = await successorOf(loadAuthority(directory));
  saveAuthority(directory, successor);
  await certificate?.renewCertificate();
  return successor.cert;
}
