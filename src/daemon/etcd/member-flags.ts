export interface MemberSettings {
  readonly name: string;
  /** Where other members and nodes reach this one. */
  readonly peerUrl: string;
  readonly clientUrl: string;
  /** Where it listens, which must be an IP address. */
  readonly listenPeerUrl: string;
  readonly listenClientUrl: string;
  readonly files: { readonly ca: string; readonly cert: string; readonly key: string };
}

/** How a member with an empty directory starts: as a new etcd, or among these others, each given as `name=url`. */
export type Beginning = 'founds' | { readonly joins: readonly string[] };

const QUOTA_BYTES = 2 * 1024 ** 3;

export function memberFlags(
  settings: MemberSettings,
  beginning: Beginning | undefined,
  dataDir: string,
  version: string,
): string[] {
  const { name, peerUrl, files } = settings;
  const [, minor = 0, patch = 0] = version.split('.').map((part) => Number.parseInt(part, 10));
  const experimental = minor < 6 ? 'experimental-' : '';
  const flags = {
    name,
    'data-dir': dataDir,
    'listen-peer-urls': settings.listenPeerUrl,
    'listen-client-urls': settings.listenClientUrl,
    'initial-advertise-peer-urls': peerUrl,
    'advertise-client-urls': settings.clientUrl,
    'initial-cluster': [`${name}=${peerUrl}`, ...(typeof beginning === 'object' ? beginning.joins : [])].join(),
    'initial-cluster-state': beginning === 'founds' ? 'new' : 'existing',

    'cert-file': files.cert,
    'key-file': files.key,
    'trusted-ca-file': files.ca,
    'client-cert-auth': true,
    'peer-cert-file': files.cert,
    'peer-key-file': files.key,
    'peer-trusted-ca-file': files.ca,
    'peer-client-cert-auth': true,
    // The certificate proves membership. A machine with several addresses may dial from any of them.
    [`${experimental}peer-skip-client-san-verification`]: true,
    'enable-grpc-gateway': false,

    // A lost leader is replaced within a second, and pre-vote keeps a slow member from deposing a sound one.
    'heartbeat-interval': 50,
    'election-timeout': 500,
    'pre-vote': true,
    // The check refuses any change for 5 s after a member connects, and a new learner while a voter is dead.
    // `nextStep` makes the checks that protect the majority.
    'strict-reconfig-check': false,

    // These two counts of Raft entries are what etcd keeps in memory. The second is fixed at 5,000 before 3.5.14.
    'snapshot-count': 1000,
    ...((minor > 5 || (minor === 5 && patch >= 14)) && { [`${experimental}snapshot-catchup-entries`]: 1000 }),
    'quota-backend-bytes': QUOTA_BYTES,

    logger: 'zap',
    'log-level': 'warn',
  };
  return Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
}
