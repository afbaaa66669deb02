import { BlockList, isIP, isIPv6 } from 'node:net';

export const DEFAULT_HOST = '127.0.0.1';
export const DEFAULT_PORT = 27017;

export interface HostAndPort {
  readonly host: string;
  readonly port: number;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

export const isLoopback = (host: string): boolean =>
  isIP(host) ? LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4') : host.toLowerCase() === 'localhost';

/** Whether it stands for every address of the machine, and so cannot be dialled. */
export const isWildcard = (host: string): boolean => isIP(host) !== 0 && /^[0.:]+$/.test(host);

export const formatAddress = (host: string, port: number): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;

/** A URL's host as a socket takes it, without the brackets of IPv6. */
export const hostOf = ({ hostname }: URL): string => hostname.replace(/[[\]]/g, '');
