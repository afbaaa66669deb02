import { readFileSync } from 'node:fs';
import { Doc, type Fields } from '../../../engine/base/bson/document.js';
import { Double, dateAt, integer } from '../../../engine/base/bson/value.js';
import { MEMORY } from '../../../engine/base/memory.js';
import { MONGODB_VERSION } from '../../../engine/execution/reads/config-views.js';
import { onCluster } from '../../access/privileges.js';
import type { Gateway } from '../../requests/gateway.js';
import type { WireCommand } from '../../requests/request.js';
import { TRAFFIC } from '../../wire/connection.js';
import { describeMember, ownAddress, topologyFor } from '../../wire/topology.js';
import { mebibytes } from './host-info.js';

const describeEach = <T>(entries: Iterable<readonly [string, T]>, describe: (each: T) => Fields): Doc =>
  Doc.of([...entries].map(([name, each]) => [name, Doc.from(describe(each))]));

function virtualMebibytes(): number | undefined {
  if (process.platform !== 'linux') return undefined;
  const [, kibibytes] = /^VmSize:\s*(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8')) ?? [];
  return mebibytes(1024 * Number(kibibytes));
}

/** There are no locks to queue for, but `mongostat` reads the number of active clients here. */
function describeActivity({ running }: Gateway): Doc {
  const active = running.own.filter(({ awaitsChanges }) => !awaitsChanges);
  const writers = active.filter(({ definition }) => definition.role === 'write').length;
  const readers = active.filter(({ definition }) => definition.role === 'statement').length;
  return Doc.from({
    currentQueue: Doc.from({ total: 0, readers: 0, writers: 0 }),
    activeClients: Doc.from({ total: readers + writers, readers, writers }),
  });
}

function describeCommands({ statistics, cursors }: Gateway): Fields {
  const { operations, latencies, byCommand, errors } = statistics;
  return {
    asserts: Doc.from({ user: integer([...errors.values()].reduce((total, count) => total + count, 0)) }),
    opcounters: Doc.of(Object.entries(operations).map(([kind, count]) => [kind, BigInt(count)])),
    opLatencies: describeEach(Object.entries(latencies), ({ totalMs, count }) => ({
      latency: BigInt(Math.round(1000 * totalMs)),
      ops: BigInt(count),
    })),
    metrics: Doc.from({
      commands: describeEach(byCommand, ({ count, failedCount }) => ({
        failed: BigInt(failedCount),
        total: BigInt(count),
      })),
      cursor: Doc.from({ open: Doc.from({ total: BigInt(cursors.openCount) }) }),
    }),
  };
}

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
        available: connections.availableCount,
        totalCreated: integer(connections.acceptedCount),
        active: gateway.runningCount,
      }),
      network: Doc.from({
        bytesIn: BigInt(TRAFFIC.bytesIn),
        bytesOut: BigInt(TRAFFIC.bytesOut),
        numRequests: BigInt(TRAFFIC.requestCount),
      }),
      ...describeCommands(gateway),
      globalLock: describeActivity(gateway),
      mem: Doc.from({
        bits: 64,
        resident: mebibytes(process.memoryUsage.rss()),
        virtual: virtualMebibytes(),
        supported: true,
      }),
      transactions: Doc.from({ currentOpen: BigInt(engine.transactions.openCount) }),
      repl: member && Doc.from({ isWritablePrimary: member.isPrimary, ismaster: member.isPrimary, ...member.fields }),
      tesela: Doc.from({
        version,
        node: core.nodeId,
        streams: gateway.cursors.streamCount,
        memory: describeEach(Object.entries(MEMORY), ({ usedBytes, bytesMax, waitingCount }) => ({
          bytes: integer(usedBytes),
          limit: integer(bytesMax),
          waiting: waitingCount,
        })),
      }),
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
