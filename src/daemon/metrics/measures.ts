import { Counter, Gauge, Registry } from 'prom-client';
import { lagOf } from '../../engine/services/streams/report.js';
import type { Gateway } from '../requests/gateway.js';
import { inert } from '../statistics/inert.js';

/** Each is a series that Prometheus stores, so of very many collections or scopes only the greatest are given. */
const NAMED_SERIES_MAX = 1000;
const NODE_STATES = ['live', 'joining', 'leaving', 'down'];

type Series = Iterable<readonly [labelValue: string, value: number]>;

/** The values of one scrape. They are read from the node's state then, so no write or read pays for them. */
class Scrape {
  readonly registry = new Registry();

  counter(name: string, help: string, value: number): void {
    new Counter({ name: `tesela_${name}_total`, help, registers: [this.registry] }).inc(value);
  }

  gauge(name: string, help: string, value: number): void {
    new Gauge({ name: `tesela_${name}`, help, registers: [this.registry] }).set(value);
  }

  gauges(name: string, help: string, label: string, series: Series): void {
    const gauge = new Gauge({ name: `tesela_${name}`, help, labelNames: [label], registers: [this.registry] });
    const greatest = [...series].sort(([, a], [, b]) => b - a).slice(0, NAMED_SERIES_MAX);
    for (const [labelValue, value] of greatest) gauge.set({ [label]: inert(labelValue) }, value);
  }
}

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

function measureStreams(scrape: Scrape, gateway: Gateway): void {
  const { head, timeline } = gateway.options.engine.core.state;
  const { streams, total } = gateway.streams.listOwn();
  // Of the streams of one scope, the one furthest behind comes last, and wins.
  const lags = new Map(streams.toReversed().map(({ scope, lagMs }) => [scope, lagMs / 1000]));
  scrape.counter('events_sent', 'Events that this node sent to streams.', gateway.sentEventCount);
  scrape.gauge('streams', 'Streams open on this node.', total);
  scrape.gauges('stream_lag_seconds', "Lag of this node's slowest stream of a scope.", 'scope', lags);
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
  scrape.gauges('consumer_lag_seconds', "Age of a consumer's position.", 'name', byName('lagMs'));
  scrape.gauges('consumer_headroom_seconds', 'Time until that position leaves history.', 'name', byName('headroomMs'));
}

function measureNode(scrape: Scrape, gateway: Gateway): void {
  const { engine, directory } = gateway.options;
  const { store, history } = engine.core.replica;
  const uses = {
    documents: store.bytes,
    history: history.archive.files.bytes('events'),
    images: history.archive.files.bytes('images'),
    journal: directory.journalBytes,
  };
  scrape.counter('commands', "Commands begun on this node, without drivers' monitoring.", gateway.startedCount);
  scrape.gauge('transactions', 'Transactions open on this node.', engine.transactions.openCount);
  scrape.gauge('writes_refused', '1 while this node refuses writes for lack of room.', engine.writeRefusal ? 1 : 0);
  scrape.gauges('disk_used_bytes', "This node's data on disk.", 'use', Object.entries(uses));
  scrape.gauge('disk_free_bytes', "Free space on this node's disk.", store.disk.freeBytes);
}

/** @param gateway Undefined until the node has caught up. */
export function measure(gateway: Gateway | undefined, isReady: boolean): Registry {
  const scrape = new Scrape();
  scrape.gauge('ready', '1 while this node serves clients.', Number(isReady));
  if (gateway)
    for (const part of [measureCluster, measureStreams, measureConsumers, measureNode]) part(scrape, gateway);
  return scrape.registry;
}
