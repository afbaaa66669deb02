// The node that `start` runs. It stops when its channel to the parent closes, as it does if the parent is killed.
import { readFileSync } from 'node:fs';
import type { StartOptions } from '../../types/index.cjs';
import { readClusterFile } from '../daemon/cluster/cluster-file.js';
import { runDaemon } from '../daemon/daemon.js';
import { makeScratchDirectory } from '../daemon/scratch-directory.js';
import { DEFAULT_HOST } from '../daemon/system/hosts.js';
import { openLog } from '../daemon/system/log.js';
import type { Report } from './messages.cjs';

const options: StartOptions = JSON.parse(process.argv[2] as string);
const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));

const stopping = new AbortController();
/** Nobody will read scratch data again, so there is no work in hand worth waiting for. */
const stop = () => (options.dataDir === undefined ? process.exit() : stopping.abort());
process.on('disconnect', stop).on('SIGINT', stop).on('SIGTERM', stop);

/** If the parent has gone, `disconnect` follows. */
const tell = (report: Report) => new Promise((resolve) => process.send?.(report, undefined, {}, resolve));

try {
  const dataDir = options.dataDir ?? makeScratchDirectory();
  if (readClusterFile(dataDir)) throw new Error(`${dataDir} belongs to a cluster. Run it with \`tesela start\`.`);
  await runDaemon({
    dataDir,
    exposure: { host: DEFAULT_HOST },
    port: options.port ?? 0,
    found: false,
    etcd: {},
    testCommands: options.testCommands ?? false,
    avoidsLeading: false,
    avoidsStoring: false,
    version,
    ...openLog(options.logLevel ?? 'error'),
    signal: stopping.signal,
    onReady: (uri) => tell({ uri, dataDir }).then(() => process.connected || stop()),
  });
  process.exit();
} catch (error) {
  await tell({ error: (error as Error).message });
  process.exit(1);
}
