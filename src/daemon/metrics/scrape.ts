import { Counter, Gauge, type Metric, Registry } from 'prom-client';
import { inert } from '../statistics/inert.js';
import { LATENCY_BOUNDS_MS, type LatencyHistogram } from '../statistics/latency.js';

/** Each is a series that Prometheus stores, so of very many collections or scopes only the greatest are given. */
export const NAMED_SERIES_MAX = 1000;

export type Series = Iterable<readonly [labelValue: string, value: number]>;

/** The values of one scrape. They are read from the node's state then, so no write or read pays for them. */
export class Scrape {
  readonly registry = new Registry();

  counter(name: string, help: string, value: number): void {
    new Counter({ name: `tesela_${name}_total`, help, registers: [this.registry] }).inc(value);
  }

  counters(name: string, help: string, label: string, series: Series): void {
    const counter = new Counter({
      name: `tesela_${name}_total`,
      help,
      labelNames: [label],
      registers: [this.registry],
    });
    for (const [labelValue, value] of series) counter.inc({ [label]: labelValue }, value);
  }

  gauge(name: string, help: string, value: number): void {
    new Gauge({ name: `tesela_${name}`, help, registers: [this.registry] }).set(value);
  }

  gauges(name: string, help: string, label: string, series: Series): void {
    const gauge = new Gauge({ name: `tesela_${name}`, help, labelNames: [label], registers: [this.registry] });
    const greatest = [...series].sort(([, a], [, b]) => b - a).slice(0, NAMED_SERIES_MAX);
    for (const [labelValue, value] of greatest) gauge.set({ [label]: inert(labelValue) }, value);
  }

  /** The library's own histogram takes one observation at a time, so it cannot show counts that were kept elsewhere. */
  latencies(name: string, help: string, label: string, series: Iterable<readonly [string, LatencyHistogram]>): void {
    const fullName = `tesela_${name}_seconds`;
    const values = [...series].flatMap(([labelValue, { buckets, count, totalMs }]) => {
      const labels = { [label]: labelValue };
      let cumulative = 0;
      return [
        ...buckets.map((inBucket, at) => {
          cumulative += inBucket;
          const boundMs = LATENCY_BOUNDS_MS[at];
          const le = boundMs === undefined ? '+Inf' : boundMs / 1000;
          return { metricName: `${fullName}_bucket`, labels: { ...labels, le }, value: cumulative };
        }),
        { metricName: `${fullName}_sum`, labels, value: totalMs / 1000 },
        { metricName: `${fullName}_count`, labels, value: count },
      ];
    });
    const metric = { name: fullName, help, type: 'histogram', values };
    this.registry.registerMetric({ ...metric, get: async () => metric } as unknown as Metric);
  }
}
