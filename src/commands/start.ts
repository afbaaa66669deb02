import { BlockList, isIPv6 } from 'node:net';
import { Flags } from '@oclif/core';
import { BaseCommand } from '../cli/base-command.js';
import { EXIT, Failure } from '../cli/failure.js';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

const isLoopback = (host: string) =>
  host.toLowerCase() === 'localhost' || LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');

export default class Start extends BaseCommand {
  static override summary = 'Run a node in the foreground.';
  static override description =
    'Prints its URI on stdout once it accepts clients, and logs to stderr. The first SIGINT or SIGTERM lets the ' +
    'work in hand finish; a second exits at once, which loses nothing that was acknowledged.';
  static override examples = [
    '<%= config.bin %> start',
    '<%= config.bin %> start --data-dir /var/lib/tesela --port 27018',
  ];
  static override flags = {
    'data-dir': Flags.string({
      summary: 'Where the node keeps its data. The default is tesela under $XDG_DATA_HOME, or ~/.local/share.',
      helpValue: 'DIR',
      env: 'TESELA_DATA_DIR',
    }),
    host: Flags.string({
      summary: 'Address to listen on.',
      helpValue: 'HOST',
      env: 'TESELA_HOST',
      default: '127.0.0.1',
    }),
    port: Flags.integer({
      summary: 'Port for clients; 0 picks a free one.',
      helpValue: 'PORT',
      env: 'TESELA_PORT',
      default: 27017,
      min: 0,
      max: 65535,
    }),
    insecure: Flags.boolean({ summary: 'Serve clients beyond loopback, although there is no authentication.' }),
    'log-level': Flags.string({
      summary: 'Least severe messages to log.',
      env: 'TESELA_LOG_LEVEL',
      options: ['debug', 'info', 'warn', 'error'],
      default: 'info',
    }),
    'test-commands': Flags.boolean({ summary: 'Accept configureFailPoint, for testing clients.' }),
  };

  async run(): Promise<void> {
    const { flags } = await this.parse(Start);
    if (!isLoopback(flags.host) && !flags.insecure) {
      throw new Failure(
        'usage',
        `Tesela has no authentication yet, so on ${flags.host} anyone who can reach the port could read and change all data.`,
        'Listen on a loopback address, or add --insecure on a network that you trust.',
      );
    }
    const stop = new AbortController();
    for (const signal of ['SIGINT', 'SIGTERM']) {
      process.on(signal, () => (stop.signal.aborted ? process.exit(EXIT.interrupted) : stop.abort()));
    }
    const [{ runDaemon }, { pino, destination, stdTimeFunctions }] = await Promise.all([
      import('../daemon/daemon.js'),
      import('pino'),
    ]);
    const log = pino({ level: flags['log-level'], timestamp: stdTimeFunctions.isoTime, base: null }, destination(2));
    stop.signal.addEventListener('abort', () =>
      log.info('draining for up to 10 seconds; a second signal exits at once'),
    );
    await runDaemon({
      dataDir: flags['data-dir'] ?? this.config.dataDir,
      host: flags.host,
      port: flags.port,
      testCommands: flags['test-commands'] ?? false,
      version: this.config.version,
      log,
      signal: stop.signal,
      onReady: (uri) => this.log(uri),
    });
  }
}
