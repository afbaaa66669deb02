import { isIP } from 'node:net';
import { DEFAULT_PORT, type HostAndPort, isWildcard } from '../../daemon/system/hosts.js';
import { Failure } from '../failure.js';

/** An IPv6 address is often typed in the brackets that it wears in a URI. */
export function readHost(text: string): string {
  const host = text.trim().replace(/^\[(.*)\]$/, '$1');
  if (/^[\w.:-]+$/.test(host) && (isIP(host) || !host.includes(':'))) return host;
  throw new Failure('usage', `${JSON.stringify(text)} is not an IP address or a host name.`);
}

/** The items of a list as people write one in a flag or a variable: with commas, spaces or lines, and perhaps quotes. */
export const readList = (text: string): string[] => text.split(/[\s,'"]+/).filter(Boolean);

export function readSeeds(text: string): HostAndPort[] {
  const seeds = readList(text).map((seed) => {
    const [, host, digits = DEFAULT_PORT] = /^(\[.*\]|[^:/@]+)(?::(\d+))?$/.exec(seed) ?? [];
    const port = Number(digits);
    if (host && !isWildcard(readHost(host)) && port > 0 && port <= 65_535) {
      return { host: readHost(host).toLowerCase(), port };
    }
    // A URI is not repeated, since it may hold a password.
    const shown = /[/@]/.test(seed) ? 'A URI' : JSON.stringify(seed);
    throw new Failure('usage', `${shown} is not a node's address.`, 'Write them as db1:27017,db2:27017,db3:27017.');
  });
  if (seeds.length > 0) return seeds;
  throw new Failure('usage', 'The list names no node.');
}

export function readZone(text: string): string {
  const zone = text.trim().toLowerCase();
  if (/^[\w./-]{1,63}$/.test(zone)) return zone;
  throw new Failure(
    'usage',
    `${JSON.stringify(text)} is not a zone.`,
    'Use up to 63 letters, digits and any of - _ . /',
  );
}
