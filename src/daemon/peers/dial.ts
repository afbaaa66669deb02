import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import { NODE_SERVER_NAME } from '../tls/certificates.js';

/** Chosen in the TLS handshake. Each carries the version of what is spoken. */
export const PROTOCOLS = { peer: 'tesela-peer/1', seat: 'tesela-seat/1', join: 'tesela-join/1' } as const;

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
