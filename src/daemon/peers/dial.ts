import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import { NODE_SERVER_NAME } from '../tls/credential.js';

/**
 * Chosen in the TLS handshake. Each carries the version of what is spoken, so releases that cannot work together never
 * connect. `engine` and `gossip` are for nodes that trust each other, and `stranger` is for anyone.
 */
export const PROTOCOLS = { engine: 'tesela-peer/2', gossip: 'tesela-gossip/2', stranger: 'tesela-join/2' } as const;

export const MIXED_RELEASES =
  'Nodes of these two releases cannot run together. Stop every node, and then start them all with the same release.';

/** Whether a dial failed because the other end speaks no version of the protocol that this release does. */
export const isOtherRelease = (error: unknown): boolean =>
  (error as NodeJS.ErrnoException).code === 'ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL';

/** Without it, a dial into a partition would back off for minutes, and outlast the partition. */
const HANDSHAKE_DEADLINE_MS = 5000;

/** What is written before the handshake ends is sent only once the other end has been verified. */
export function dial(address: string, protocol: string, options: ConnectionOptions): TLSSocket {
  const colon = address.lastIndexOf(':');
  const socket = connect({
    host: address.slice(0, colon).replace(/^\[|\]$/g, ''),
    port: Number(address.slice(colon + 1)),
    servername: NODE_SERVER_NAME,
    ALPNProtocols: [protocol],
    minVersion: 'TLSv1.3',
    rejectUnauthorized: true,
    ...options,
  });
  const deadline = setTimeout(() => socket.destroy(new Error('no answer')), HANDSHAKE_DEADLINE_MS);
  const settle = () => clearTimeout(deadline);
  return socket.once('secureConnect', settle).once('close', settle);
}
