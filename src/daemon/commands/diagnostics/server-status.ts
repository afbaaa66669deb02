import { Doc } from '../../../engine/base/bson/document.js';
import { Double, dateAt, integer } from '../../../engine/base/bson/value.js';
import { MEMORY } from '../../../engine/base/memory.js';
import { MONGODB_VERSION } from '../../../engine/execution/reads/config-views.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import { describeMember, ownAddress, topologyFor } from '../../wire/topology.js';
import { mebibytes } from './host-info.js';

const describeMemory = () =>
  Doc.of(
    Object.entries(MEMORY).map(([name, { usedBytes, bytesMax, waitingCount }]) => [
      name,
      Doc.from({ bytes: integer(usedBytes), limit: integer(bytesMax), waiting: waitingCount }),
    ]),
  );

/** Any further field names a section, to leave out if it is false. One that Tesela does not have is simply absent. */
export const serverStatus: WireCommand = {
  privileges: onCluster('serverStatus'),
  async run(request) {
    const { fields, gateway, engine, core, operation } = request;
    // Clients take its operationTime as the point to start a stream from.
    await operation.wait(core.barrier());
    const { connections, version } = gateway.options;
    const member = topologyFor(request) === 'replica-set' ? describeMember(core) : undefined;
    const sections = Object.entries({
      connections: Doc.from({
        current: connections.openCount,
        totalCreated: integer(connections.acceptedCount),
        active: gateway.runningCount,
      }),
      opcounters: Doc.of([...gateway.running.counts].map(([kind, count]) => [kind, BigInt(count)])),
      mem: Doc.from({ bits: 64, resident: mebibytes(process.memoryUsage.rss()), supported: true }),
      metrics: Doc.from({ cursor: Doc.from({ open: Doc.from({ total: BigInt(gateway.cursors.openCount) }) }) }),
      transactions: Doc.from({ currentOpen: BigInt(engine.transactions.openCount) }),
      repl: member && Doc.from({ isWritablePrimary: member.isPrimary, ...member.fields }),
      tesela: Doc.from({ version, node: core.nodeId, streams: gateway.cursors.streamCount, memory: describeMemory() }),
    });
    const uptimeMs = Math.floor(process.uptime() * 1000);
    return {
      host: ownAddress(core),
      version: MONGODB_VERSION,
      process: member ? 'mongod' : 'mongos',
      pid: BigInt(process.pid),
      uptime: new Double(Math.floor(uptimeMs / 1000)),
      uptimeMillis: BigInt(uptimeMs),
      uptimeEstimate: BigInt(Math.floor(uptimeMs / 1000)),
      localTime: dateAt(Date.now()),
      ...Object.fromEntries(sections.filter(([name]) => fields.flag(name) !== false)),
    };
  },
};
