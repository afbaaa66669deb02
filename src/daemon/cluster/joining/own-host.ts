import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import type { Logger } from 'pino';
import { type HostAndPort, isLoopback } from '../../system/hosts.js';
import { waitUntil } from '../waiting.js';

/**
 * The host that a node should advertise when it listens on every address, so that all nodes can have the same flags.
 * A seed is known by its name, which outlasts its IP address. Any other node is known by the address from which it
 * reaches the seeds.
 *
 * @param last What it advertised at its last start.
 */
export async function findOwnHost(
  seeds: readonly HostAndPort[],
  port: number,
  last: string | undefined,
  signal: AbortSignal,
  log: Logger,
): Promise<string> {
  const candidates = seeds.filter((seed) => seed.port === port).map(({ host }) => host);
  // Its name may still resolve to the address that it had before this start.
  if (last !== undefined && candidates.includes(last)) return last;
  let own: string | undefined;
  let told: string | undefined;
  const isFound = async () => {
    const routes = await Promise.all(seeds.map(routeTo));
    const unresolved = seeds.filter(({ host }, at) => !routes[at] && candidates.includes(host)).map(({ host }) => host);
    own = routes.find((route) => route?.isOwn && route.seed.port === port)?.seed.host;
    // A name that does not resolve yet may be this node's, unless it has run before under another.
    if (unresolved.length === 0 || last !== undefined) own ??= routes.find(Boolean)?.from;
    if (own === undefined && told !== unresolved.join()) log.warn({ unresolved }, "waiting for the seeds' names");
    told = unresolved.join();
    return own !== undefined;
  };
  await waitUntil(isFound, Number.POSITIVE_INFINITY, signal);
  return own as string;
}

/** Connecting a UDP socket sends nothing, and tells which of this machine's addresses the route begins at. */
async function routeTo(seed: HostAndPort) {
  const found = await lookup(seed.host).catch(() => undefined);
  if (!found) return undefined;
  const socket = createSocket(found.family === 6 ? 'udp6' : 'udp4');
  try {
    socket.connect(seed.port, found.address);
    await once(socket, 'connect');
    const from = socket.address().address;
    return { seed, from, isOwn: from === found.address || isLoopback(found.address) };
  } catch {
    return undefined;
  } finally {
    socket.close();
  }
}
