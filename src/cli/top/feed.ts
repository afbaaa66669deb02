import { setTimeout as sleep } from 'node:timers/promises';
import { Admin } from '../admin/admin.js';
import { type Overview, readOverview } from '../admin/overview.js';
import { unreachable } from '../client/connection.js';
import { FIRST_CONTACT_RETRY_MS, Hosts } from '../client/hosts.js';
import { isUnavailable } from '../failure.js';

export interface Reading {
  readonly overview: Overview;
  readonly atMs: number;
}

/** A reading at each interval, from whichever node answers, until the signal. An outage after the first is a gap. */
export async function* readings(uri: string, intervalMs: number, stop: AbortSignal): AsyncGenerator<Reading> {
  const hosts = new Hosts(uri, stop);
  const read = (retryForMs: number) =>
    hosts.first(retryForMs, ({ client }) => readOverview(new Admin(client), { approximate: true }));
  try {
    for (let retryForMs = FIRST_CONTACT_RETRY_MS; ; retryForMs = Number.POSITIVE_INFINITY) {
      const nextMs = performance.now() + intervalMs;
      yield { overview: await read(retryForMs), atMs: performance.now() };
      await sleep(Math.max(0, nextMs - performance.now()), undefined, { signal: stop });
    }
  } catch (error) {
    if (!stop.aborted) throw isUnavailable(error) ? unreachable(uri, error as Error) : error;
  } finally {
    await hosts.close();
  }
}
