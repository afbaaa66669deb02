import { randomInt } from 'node:crypto';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { DEFAULT_HOST, formatAddress, isLoopback, isWildcard } from '../system/hosts.js';

/** Where a node of a cluster listens, and where the others find it. */
export interface Addresses {
  /** An IP address, and the name that resolved to it at this start, if it was given as one. */
  readonly listenHost: string;
  readonly listenName?: string | undefined;
  readonly advertisedHost: string;
  readonly peerPort: number;
  readonly etcdPort: number;
  readonly etcdPeerPort: number;
}

type PortName = 'peerPort' | 'etcdPort' | 'etcdPeerPort';

/** What the operator typed. Whatever is left out is remembered from the last start, or has a default. */
export type AddressFlags = { readonly host?: string | undefined; readonly advertise?: string | undefined } & {
  readonly [Name in PortName]?: number | undefined;
};

const PORTS = {
  peerPort: { offset: 1000, flag: '--peer-port' },
  etcdPort: { offset: 2000, flag: '--etcd-port' },
  etcdPeerPort: { offset: 3000, flag: '--etcd-peer-port' },
} as const;

/** Below the ports that systems lend to outgoing connections, so that they are still free at the next start. */
const SPARE_PORTS = { from: 10_000, to: 27_000 };

export const etcdUrl = (host: string, port: number): string => `https://${formatAddress(host, port)}`;

/** @param clientPort What the other ports count from; 0 picks free ones. */
export async function chooseAddresses(flags: AddressFlags, clientPort: number, last?: Addresses): Promise<Addresses> {
  const hosts = await chooseHosts(flags, last);
  const taken = [clientPort];
  const choose = async (name: PortName) => {
    const wanted = flags[name] ?? last?.[name] ?? (clientPort && clientPort + PORTS[name].offset);
    const port = wanted || last?.[name] || (await sparePort(hosts.listenHost, taken));
    if (port > 65_535 || taken.includes(port)) {
      throw new Error(`Port ${port} cannot be this node's ${PORTS[name].flag}. Choose another with that flag.`);
    }
    taken.push(port);
    return port;
  };
  return {
    ...hosts,
    peerPort: await choose('peerPort'),
    etcdPort: await choose('etcdPort'),
    etcdPeerPort: await choose('etcdPeerPort'),
  };
}

/** Says which flag to change, which etcd's own failure to listen would not. */
export async function requireFreePorts(addresses: Addresses, runsEtcd: boolean): Promise<void> {
  for (const name of runsEtcd ? (Object.keys(PORTS) as PortName[]) : (['peerPort'] as const)) {
    if (await isFree(addresses.listenHost, addresses[name])) continue;
    throw new Error(
      `${formatAddress(addresses.listenHost, addresses[name])} is in use. ` +
        `Stop what listens there, or choose another port with ${PORTS[name].flag}.`,
    );
  }
}

async function chooseHosts({ host, advertise }: AddressFlags, last: Addresses | undefined) {
  // Loopback is for clients: a node that advertises another address must hear its peers there.
  const keepsLast = last && advertise === undefined && (!host || isLoopback(host) || host === last.advertisedHost);
  if (keepsLast) return resolveHosts(last.listenName ?? last.listenHost, last.advertisedHost);
  const typed = host ?? DEFAULT_HOST;
  const advertisedHost = advertise ?? (last?.listenHost === typed ? last.advertisedHost : typed);
  if (isWildcard(advertisedHost)) {
    throw new Error(`Other nodes cannot dial ${advertisedHost}. Give this machine's address with --advertise.`);
  }
  return resolveHosts(isLoopback(typed) ? advertisedHost : typed, advertisedHost);
}

async function resolveHosts(listenName: string, advertisedHost: string) {
  const { address } = await lookup(listenName).catch((error) => {
    throw new Error(`${listenName} is not an address or a known host name (${error.code}).`);
  });
  return { listenHost: address, listenName: address === listenName ? undefined : listenName, advertisedHost };
}

async function sparePort(host: string, taken: number[]): Promise<number> {
  for (;;) {
    const port = randomInt(SPARE_PORTS.from, SPARE_PORTS.to);
    if (!taken.includes(port) && (await isFree(host, port))) return port;
  }
}

async function isFree(host: string, port: number): Promise<boolean> {
  const server = createServer((socket) => socket.destroy());
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EADDRINUSE') return false;
    throw new Error(`Cannot listen on ${formatAddress(host, port)} (${code}). Check --host and --advertise.`);
  }
  await once(server.close(), 'close');
  return true;
}
