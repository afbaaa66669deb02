import { Flags } from '@oclif/core';
import { DEFAULT_HOST, DEFAULT_PORT, type HostAndPort } from '../../daemon/system/hosts.js';
import { CONNECTIONS_MAX, NODE_MEMORY_BYTES_MIN } from '../../engine/base/limits.js';
import { Failure } from '../failure.js';
import { formatSize, parseSize } from '../units.js';
import { readHost, readSeeds, readZone } from './addresses.js';

const inCluster = (summary: string, helpValue: string, env: string) => ({
  summary,
  helpValue,
  env,
  helpGroup: 'CLUSTER',
});
const clusterPort = (summary: string, env: string) =>
  Flags.integer({ ...inCluster(summary, 'PORT', env), min: 0, max: 65535 });

const parseHost = async (text: string) => readHost(text);

function parseMemory(text: string): number {
  const bytes = parseSize(text);
  if (bytes >= NODE_MEMORY_BYTES_MIN) return bytes;
  throw new Failure('usage', `A node needs at least ${formatSize(NODE_MEMORY_BYTES_MIN)} of memory, not ${text}.`);
}

export const START_FLAGS = {
  'data-dir': Flags.string({
    summary: 'Where the node keeps its data. The default is tesela under $XDG_DATA_HOME, or ~/.local/share.',
    helpValue: 'DIR',
    env: 'TESELA_DATA_DIR',
  }),
  temporary: Flags.boolean({
    summary: 'Keep the data in a scratch directory that is removed at exit, and take a free port. For tests.',
    description: 'The node also stops when the process that started it ends.',
    env: 'TESELA_TEMPORARY',
  }),
  host: Flags.string({
    summary: `Address to listen on. The default is ${DEFAULT_HOST}.`,
    helpValue: 'HOST',
    env: 'TESELA_HOST',
    parse: parseHost,
  }),
  port: Flags.integer({
    summary: `Port for clients; 0 picks a free one. The default is ${DEFAULT_PORT}.`,
    helpValue: 'PORT',
    env: 'TESELA_PORT',
    min: 0,
    max: 65535,
  }),
  'max-connections': Flags.integer({
    summary: `The most client connections to accept. The default is ${CONNECTIONS_MAX}, or fewer with under 4GiB of memory.`,
    helpValue: 'N',
    env: 'TESELA_MAX_CONNECTIONS',
    min: 1,
  }),
  memory: Flags.custom<number>({ parse: async (text) => parseMemory(text) })({
    summary: "The most memory that the node may use. The default is the machine's, or its container's limit.",
    description:
      'The node sizes its caches and buffers to fit. It leaves any memory beyond 4GiB to the operating system, for its file cache.',
    helpValue: 'SIZE',
    env: 'TESELA_MEMORY',
  }),
  tls: Flags.boolean({
    summary: "Require TLS of clients, with a certificate from the cluster's own authority.",
    description: "Clients need that authority's certificate, which is cluster/ca.crt in the data directory.",
    helpGroup: 'SECURITY',
    env: 'TESELA_TLS',
    allowNo: true,
  }),
  'tls-name': Flags.string({
    summary: 'Other names or addresses by which clients reach this node, to put in the certificate that --tls makes.',
    helpValue: 'HOST',
    helpGroup: 'SECURITY',
    dependsOn: ['tls'],
    exclusive: ['tls-cert'],
    env: 'TESELA_TLS_NAME',
    multiple: true,
  }),
  'tls-cert': Flags.string({
    summary: 'Require TLS of clients, with your own certificate: a PEM file that holds it and its chain.',
    description: 'It is read again every minute, so renewing it takes no restart.',
    helpValue: 'FILE',
    helpGroup: 'SECURITY',
    env: 'TESELA_TLS_CERT',
  }),
  'tls-key': Flags.string({
    summary: 'The private key for --tls-cert, if it is in a separate file.',
    helpValue: 'FILE',
    helpGroup: 'SECURITY',
    env: 'TESELA_TLS_KEY',
    dependsOn: ['tls-cert'],
  }),
  insecure: Flags.boolean({
    summary:
      'Allow clients from other machines without TLS. Until a user exists, anyone who can connect has full access.',
    helpGroup: 'SECURITY',
    env: 'TESELA_INSECURE',
  }),
  'admin-password-file': Flags.string({
    summary: 'Make the first user, admin, with the password in this file, before any client is served.',
    description: 'Once there is a user it does nothing, so a password that has been changed since stays changed.',
    helpValue: 'FILE',
    helpGroup: 'SECURITY',
    env: 'TESELA_ADMIN_PASSWORD_FILE',
  }),
  'metrics-port': Flags.integer({
    summary: 'Serve Prometheus metrics at /metrics, and readiness at /ready, on this HTTP port.',
    helpValue: 'PORT',
    env: 'TESELA_METRICS_PORT',
    min: 0,
    max: 65535,
  }),
  'metrics-host': Flags.string({
    summary: 'Address to serve metrics on. They need no login, and show the names of collections.',
    helpValue: 'HOST',
    env: 'TESELA_METRICS_HOST',
    default: DEFAULT_HOST,
    parse: parseHost,
  }),
  'log-level': Flags.string({
    summary: 'The least severe messages to log.',
    env: 'TESELA_LOG_LEVEL',
    options: ['debug', 'info', 'warn', 'error'],
    default: 'info',
  }),
  'test-commands': Flags.boolean({
    summary: 'Accept configureFailPoint, for testing clients.',
    env: 'TESELA_TEST_COMMANDS',
  }),
  seeds: Flags.custom<HostAndPort[]>({
    ...inCluster(
      'Form or join the cluster of the nodes that serve clients at these addresses.',
      'HOST:PORT,…',
      'TESELA_SEEDS',
    ),
    description:
      'Give every node the same list, at every start. The cluster is founded once all the seeds are running and none ' +
      'has data. After that, a node with an empty directory joins it, and replaces any member that had its address.',
    dependsOn: ['cluster-key-file'],
    exclusive: ['cluster', 'join'],
    parse: async (text) => readSeeds(text),
  })(),
  'cluster-key-file': Flags.string({
    ...inCluster('The secret that lets a node with --seeds into the cluster.', 'FILE', 'TESELA_CLUSTER_KEY_FILE'),
    description: 'It has at least 16 characters. Keep it outside the data directory.',
    dependsOn: ['seeds'],
  }),
  zone: Flags.string({
    ...inCluster(
      'The rack or availability zone of this node. Replicas and voters are spread over zones.',
      'NAME',
      'TESELA_ZONE',
    ),
    parse: async (text) => readZone(text),
  }),
  cluster: Flags.boolean({
    summary: "Found a cluster, or turn this directory's single node into one.",
    description: 'The node runs its own etcd member: the one that TESELA_ETCD names, or else `etcd` on PATH.',
    helpGroup: 'CLUSTER',
    env: 'TESELA_CLUSTER',
    exclusive: ['join'],
  }),
  join: Flags.string(
    inCluster('Join a cluster, with a token that `tesela node invite` printed.', 'TOKEN', 'TESELA_JOIN'),
  ),
  'avoid-leading': Flags.boolean({
    summary: 'Lead a range only when it is transferred here, or when no other node can.',
    description: 'For a node that is far from the others, or is meant for reads and streams. Give it at each start.',
    env: 'TESELA_AVOID_LEADING',
    helpGroup: 'CLUSTER',
  }),
  'avoid-storing': Flags.boolean({
    summary: 'Store no documents or history, unless no other node can. It implies --avoid-leading.',
    description: 'For a node that only serves clients and live streams. Give it at each start.',
    env: 'TESELA_AVOID_STORING',
    helpGroup: 'CLUSTER',
  }),
  advertise: Flags.string({
    ...inCluster('Address at which other nodes reach this one. The default is --host.', 'HOST', 'TESELA_ADVERTISE'),
    parse: parseHost,
  }),
  'peer-port': clusterPort('Port for other nodes. The default is --port plus 1000.', 'TESELA_PEER_PORT'),
  'etcd-port': clusterPort("Port for etcd's clients. The default is --port plus 2000.", 'TESELA_ETCD_PORT'),
  'etcd-peer-port': clusterPort("Port for etcd's members. The default is --port plus 3000.", 'TESELA_ETCD_PEER_PORT'),
  etcd: Flags.string(
    inCluster(
      'Use an etcd that you run for this cluster alone. List the URLs of all its members, with commas.',
      'URLS',
      'TESELA_ETCD_URLS',
    ),
  ),
  'etcd-ca': Flags.string(inCluster('The authority that signed the certificates of --etcd.', 'FILE', 'TESELA_ETCD_CA')),
  'etcd-cert': Flags.string(inCluster('A client certificate for --etcd.', 'FILE', 'TESELA_ETCD_CERT')),
  'etcd-key': Flags.string(inCluster('The private key for --etcd-cert.', 'FILE', 'TESELA_ETCD_KEY')),
};
