import type { Registry } from 'prom-client';
import { MEMORY } from '../../engine/base/memory.js';
import { toTimestamp } from '../../engine/base/time/cluster-time.js';
import { replicationOf } from '../../engine/services/placement/report.js';
import { lagOf } from '../../engine/services/streams/report.js';
import type { Gateway } from '../requests/gateway.js';
import { TRAFFIC } from '../wire/connection.js';
import { NAMED_SERIES_MAX, Scrape, type Series } from './scrape.js';

const NODE_STATES = ['live', 'joining', 'leaving', 'down'];

function measureCluster(scrape: Scrape, { options: { engine } }: Gateway): void {
  const { state, nodeId } = engine.core;
  const nodes = engine.membership.list();
  const totals = state.catalog.list().map(({ namespace, space }) => ({ namespace, ...state.ranges.totals(space) }));
  const byNamespace = (field: 'documents' | 'bytes'): Series => totals.map((total) => [total.namespace, total[field]]);
  const byState: Series = NODE_STATES.map((name) => [name, nodes.filter((node) => node.state === name).length]);
  scrape.counter('commits', 'Commits of the whole cluster that made events.', engine.tally.commits);
  scrape.counter('events', 'Events made in the whole cluster.', engine.tally.events);
  scrape.gauges('nodes', 'Nodes of the cluster, as this one sees them.', 'state', byState);
  scrape.gauge('ranges', 'Ranges of all collections.', state.ranges.size);
  scrape.gauge('ranges_led', 'Ranges that this node leads.', nodes.find(({ id }) => id === nodeId)?.leads ?? 0);
  scrape.gauges('collection_documents', 'Documents in a collection.', 'namespace', byNamespace('documents'));
  scrape.gauges('collection_bytes', "Size of a collection's documents.", 'namespace', byNamespace('bytes'));
}

function measureReplication(scrape: Scrape, { options: { engine } }: Gateway): void {
  const { state } = engine.core;
  const kinds = (['range', 'segment'] as const).map((kind) => ({ kind, ...replicationOf(state, kind) }));
  const byKind = (field: 'underReplicated' | 'unavailable' | 'inOneZone' | 'moving'): Series =>
    kinds.map((each) => [each.kind, each[field]]);
  scrape.gauge('replicas_wanted', 'The setting replicas.', state.head.settings.replicas);
  scrape.gauges(
    'under_replicated',
    'Ranges and segments of history that lack replicas.',
    'kind',
    byKind('underReplicated'),
  );
  scrape.gauges('unavailable', 'Ranges and segments with no running replica.', 'kind', byKind('unavailable'));
  scrape.gauges('in_one_zone', 'Ranges and segments whose replicas all share a zone.', 'kind', byKind('inOneZone'));
  scrape.gauges('moving', 'Ranges and segments that are being copied to another node.', 'kind', byKind('moving'));
}

function measureHealth(scrape: Scrape, { options: { backbone, engine } }: Gateway): void {
  const { hasMajority, voters, nodes } = backbone.health;
  const expiresAtMs = nodes.find(({ id }) => id === backbone.nodeId)?.certificateExpiresAtMs;
  scrape.gauge('has_majority', "1 while this node reaches a majority of etcd's voters.", Number(hasMajority));
  if (voters) scrape.gauges('voters', "Voters of the cluster's own etcd.", 'state', Object.entries(voters));
  if (expiresAtMs === undefined) return;
  const leftSeconds = (expiresAtMs - engine.core.clock.wallMs()) / 1000;
  scrape.gauge('certificate_expiry_seconds', "Time until this node's certificate for clients expires.", leftSeconds);
}

function measureCommands(scrape: Scrape, { statistics, slowLog, startedCount, running, options }: Gateway): void {
  const commands = [...statistics.byCommand];
  const nowMs = options.engine.core.clock.monotonicMs();
  const oldestMs = running.own.find(({ awaitsChanges }) => !awaitsChanges)?.operation.startedMs ?? nowMs;
  const latencies = commands.map(([name, { latency }]) => [name, latency] as const);
  const failures: Series = commands.map(([name, { failedCount }]) => [name, failedCount]);
  // An alert cannot see a counter rise from a series that was absent.
  const errors = new Map([['InternalError', 0], ...statistics.errors]);
  const traffic = Object.entries({ in: TRAFFIC.bytesIn, out: TRAFFIC.bytesOut });
  scrape.counter('commands', "Commands begun on this node, without drivers' monitoring.", startedCount);
  scrape.latencies('command_duration', 'How long commands took, without waits for changes.', 'command', latencies);
  scrape.counters('command_failures', 'Commands that failed as a whole.', 'command', failures);
  scrape.counters('errors', 'Errors that clients were given, for commands or for statements.', 'code', errors);
  scrape.counter('slow_operations', 'Commands that took longer than the setting slow-op.', slowLog.count);
  scrape.gauge('longest_command_seconds', 'Age of the oldest command that is running.', (nowMs - oldestMs) / 1000);
  scrape.counters('client_bytes', 'Bytes exchanged with clients.', 'direction', traffic);
}

function measureStreams(scrape: Scrape, gateway: Gateway): void {
  const { head, timeline } = gateway.options.engine.core.state;
  const { streams, total } = gateway.streams.listOwn();
  // Of the streams of one scope, the one furthest behind comes last, and wins.
  const lags = new Map(streams.toReversed().map(({ scope, lagMs }) => [scope, lagMs / 1000]));
  scrape.counter('events_sent', 'Events that this node sent to streams.', gateway.sentEventCount);
  scrape.gauge('streams', 'Streams open on this node.', total);
  scrape.gauges('stream_lag_seconds', "Lag of this node's slowest stream of a scope.", 'scope', lags);
  scrape.gauge(
    'last_backup_timestamp_seconds',
    'The time that the last backup reaches, or 0.',
    toTimestamp(head.backedUpThrough ?? 0).seconds,
  );
  scrape.gauge('history_seconds', 'How far back a stream can resume.', timeline.ageMsOf(head.historyFloor) / 1000);
  scrape.gauge('history_retention_seconds', 'How long history is kept.', head.settings.historyRetentionSeconds);
}

function measureConsumers(scrape: Scrape, { options: { engine } }: Gateway): void {
  const { state } = engine.core;
  const slowest = state.consumers
    .list()
    .map(([name, { floorMax }]) => ({ name, ...lagOf(state, floorMax, name) }))
    .sort((a, b) => b.lagMs - a.lagMs)
    .slice(0, NAMED_SERIES_MAX);
  const byName = (field: 'lagMs' | 'headroomMs'): Series => slowest.map((lag) => [lag.name, lag[field] / 1000]);
  const lost = state.consumers.list().filter(([, { floorMax }]) => floorMax < state.head.historyFloor);
  scrape.gauge('consumers_lost', 'Consumers whose position has left history.', lost.length);
  scrape.gauges('consumer_lag_seconds', "Age of a consumer's position.", 'name', byName('lagMs'));
  scrape.gauges('consumer_headroom_seconds', 'Time until that position leaves history.', 'name', byName('headroomMs'));
}

function measureNode(scrape: Scrape, gateway: Gateway): void {
  const { engine, directory, connections } = gateway.options;
  const { store, history } = engine.core.replica;
  const uses = {
    documents: store.bytes,
    history: history.archive.files.bytes('events'),
    images: history.archive.files.bytes('images'),
    journal: directory.journalBytes,
  };
  const pools = Object.entries(MEMORY);
  const byPool = (field: 'usedBytes' | 'bytesMax'): Series => pools.map(([name, pool]) => [name, pool[field]]);
  scrape.gauge('connections', 'Connections of clients.', connections.openCount);
  scrape.gauge('connections_available', 'How many more this node would take.', connections.availableCount);
  scrape.gauge('cursors', 'Cursors open on this node, streams included.', gateway.cursors.openCount);
  scrape.gauges('memory_pool_bytes', 'Memory that requests hold.', 'pool', byPool('usedBytes'));
  scrape.gauges('memory_pool_limit_bytes', 'How much they may hold.', 'pool', byPool('bytesMax'));
  scrape.gauge('transactions', 'Transactions open on this node.', engine.transactions.openCount);
  scrape.gauge('writes_refused', '1 while this node refuses writes for lack of room.', engine.writeRefusal ? 1 : 0);
  scrape.gauges('disk_used_bytes', "This node's data on disk.", 'use', Object.entries(uses));
  scrape.gauge('disk_free_bytes', "Free space on this node's disk.", store.disk.freeBytes);
  scrape.gauge('disk_size_bytes', "Size of this node's disk.", store.disk.totalBytes);
}

const PARTS = [
  measureCluster,
  measureReplication,
  measureHealth,
  measureCommands,
  measureStreams,
  measureConsumers,
  measureNode,
];

/** @param gateway Undefined until the node has caught up. */
export function measure(gateway: Gateway | undefined, isReady: boolean): Registry {
  const scrape = new Scrape();
  scrape.gauge('ready', '1 while this node serves clients.', Number(isReady));
  if (gateway) for (const part of PARTS) part(scrape, gateway);
  return scrape.registry;
}
