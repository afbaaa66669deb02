import * as os from 'node:os';
import { Doc } from '../../../engine/base/bson/document.js';
import { dateAt } from '../../../engine/base/bson/value.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const mebibytes = (bytes: number): number => Math.floor(bytes / 2 ** 20);

export const hostInfo: WireCommand = {
  privileges: onCluster('hostInfo'),
  run({ fields }) {
    fields.finish();
    const cpus = os.cpus();
    return {
      system: Doc.from({
        currentTime: dateAt(Date.now()),
        hostname: os.hostname(),
        cpuAddrSize: 64,
        memSizeMB: mebibytes(os.totalmem()),
        memLimitMB: mebibytes(Math.min(os.totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY)),
        numCores: cpus.length,
        numCoresAvailableToProcess: os.availableParallelism(),
        cpuArch: os.machine(),
      }),
      os: Doc.from({ type: os.type(), name: os.platform(), version: os.release() }),
      extra: Doc.from({ versionString: os.version(), kernelVersion: os.release(), cpuString: cpus[0]?.model }),
    };
  },
};
