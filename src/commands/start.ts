import { resolve } from 'node:path';
import { BaseCommand } from '../cli/base-command.js';
import { ClientCommand } from '../cli/client-command.js';
import { Failure } from '../cli/failure.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { readHost, readList } from '../cli/start/addresses.js';
import { START_FLAGS } from '../cli/start/flags.js';
import { endOfParent } from '../cli/start/parent.js';
import { readAdminVerifier, readClusterKey } from '../cli/start/secrets.js';
import { tidyVariables, unknownVariables } from '../cli/start/variables.js';
import type { ExposureFlags } from '../daemon/access/exposure.js';

function readTls(flags: {
  tls?: boolean;
  'tls-name'?: string[];
  'tls-cert'?: string;
  'tls-key'?: string;
}): ExposureFlags['tls'] {
  const { tls, 'tls-name': names = [], 'tls-cert': cert, 'tls-key': key } = flags;
  // oclif gives a list for the flag, and one string for its variable.
  if (tls === false || cert === undefined) return tls && { names: readList(`${names}`).map(readHost) };
  return { cert: resolve(cert), key: resolve(key ?? cert) };
}

export default class Start extends BaseCommand {
  static override summary = 'Run a node in the foreground.';
  static override description =
    `The node prints its URI on stdout once it accepts clients, and logs to stderr. At the first SIGINT or SIGTERM it finishes the requests that are running, and stops. At a second it exits at once, which loses no acknowledged write.

A node of a cluster saves its host, its ports and its TLS settings in its data directory, so you can restart it with --data-dir alone.`;
  static override examples = [
    '<%= config.bin %> start',
    '<%= config.bin %> start --data-dir /var/lib/tesela --port 27018',
    '<%= config.bin %> start --host 0.0.0.0 --tls --seeds db1:27017,db2:27017,db3:27017 --cluster-key-file key',
    '<%= config.bin %> start --cluster --host 10.0.0.1 --tls',
    '<%= config.bin %> start --join TOKEN --host 10.0.0.2 --tls',
  ];
  static override flags = START_FLAGS;

  async run(): Promise<void> {
    tidyVariables(Start.flags);
    const { flags } = await this.parse(Start);
    const signal = flags.temporary ? AbortSignal.any([interruptionBySignal(), endOfParent()]) : interruptionBySignal();
    const port = flags.port ?? (flags.temporary ? 0 : undefined);
    if (flags.seeds && (port === 0 || flags['peer-port'] === 0)) {
      throw new Failure('usage', "With --seeds, nodes must know each other's ports, so no port can be 0.");
    }
    const [keyFile, passwordFile] = [flags['cluster-key-file'], flags['admin-password-file']];
    const seeds = flags.seeds && { addresses: flags.seeds, clusterKey: await readClusterKey(keyFile ?? '') };
    const adminVerifier = passwordFile === undefined ? undefined : await readAdminVerifier(passwordFile);
    const { chooseExposure, isUnprotected } = await import('../daemon/access/exposure.js');
    const { readClusterFile } = await import('../daemon/cluster/cluster-file.js');
    const dataDir = flags.temporary ? await this.#scratchDirectory() : (flags['data-dir'] ?? this.config.dataDir);
    const typed = { host: flags.host, tls: readTls(flags), insecure: flags.insecure };
    const exposure = chooseExposure(typed, readClusterFile(dataDir)?.clients);
    if (isUnprotected(exposure)) {
      throw new Failure(
        'usage',
        `On ${exposure.host} clients come over a network, and that needs TLS.`,
        'Add --tls, or --tls-cert with your own certificate. For a container or a test there is --insecure. ' +
          'With --advertise in place of --host, a node of a cluster keeps its clients on loopback.',
      );
    }
    const [{ runDaemon }, { openLog }] = await Promise.all([
      import('../daemon/daemon.js'),
      import('../daemon/system/log.js'),
    ]);
    const { log, recentLog } = openLog(flags['log-level']);
    signal.addEventListener('abort', () => log.info('draining for up to 10 seconds; a second signal exits at once'));
    for (const variable of unknownVariables({ ...ClientCommand.baseFlags, ...Start.flags }))
      log.warn({ variable }, 'ignoring an unknown variable');
    await runDaemon({
      dataDir,
      exposure,
      connectionsMax: flags['max-connections'],
      memoryBytes: flags.memory,
      host: flags.host,
      port,
      found: flags.cluster ?? false,
      joinToken: flags.join,
      seeds,
      zone: flags.zone,
      adminVerifier,
      advertise: flags.advertise,
      peerPort: flags['peer-port'],
      etcdPort: flags['etcd-port'],
      etcdPeerPort: flags['etcd-peer-port'],
      etcd: {
        urls: flags.etcd === undefined ? undefined : readList(flags.etcd),
        ca: flags['etcd-ca'],
        cert: flags['etcd-cert'],
        key: flags['etcd-key'],
      },
      metrics:
        flags['metrics-port'] === undefined ? undefined : { host: flags['metrics-host'], port: flags['metrics-port'] },
      testCommands: flags['test-commands'] ?? false,
      avoidsLeading: flags['avoid-leading'] ?? false,
      avoidsStoring: flags['avoid-storing'] ?? false,
      version: this.config.version,
      log,
      recentLog,
      signal,
      onReady: (uri) => this.log(uri),
    });
  }

  /** `--temporary` wins over TESELA_DATA_DIR, which an image or a unit may have set. */
  async #scratchDirectory(): Promise<string> {
    if (this.argv.some((word) => word.startsWith('--data-dir'))) {
      throw new Failure('usage', 'A temporary node has a scratch directory, so it takes no --data-dir.');
    }
    return (await import('../daemon/scratch-directory.js')).makeScratchDirectory();
  }
}
