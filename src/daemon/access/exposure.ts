import { DEFAULT_HOST, isLoopback } from '../system/hosts.js';

/** In the data directory of a running node. */
export const OWNER_URI_FILE = 'owner.uri';

/** The operator's files, or a certificate from the cluster's authority with some further names in it. */
export type TlsChoice = { readonly cert: string; readonly key: string } | { readonly names: readonly string[] };

/** Where and how a node serves clients. A node of a cluster remembers it. */
export interface Exposure {
  readonly host: string;
  readonly tls?: TlsChoice | undefined;
  readonly insecure?: boolean | undefined;
}

/** What the operator typed. */
export interface ExposureFlags {
  readonly host?: string | undefined;
  /** False for `--no-tls`. */
  readonly tls?: TlsChoice | false | undefined;
  readonly insecure?: boolean | undefined;
}

/** TLS lasts until it is switched off by name. `--insecure` lasts only while nothing else about clients is typed. */
export function chooseExposure(flags: ExposureFlags, last: Exposure | undefined): Exposure {
  const host = flags.host ?? last?.host ?? DEFAULT_HOST;
  const tls = (flags.tls ?? last?.tls) || undefined;
  const insecure =
    flags.insecure || (flags.host === undefined && flags.tls === undefined && last?.insecure) || undefined;
  return { host, tls, insecure };
}

export const isUnprotected = ({ host, tls, insecure }: Exposure): boolean => !isLoopback(host) && !tls && !insecure;
