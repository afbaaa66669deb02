import { setTimeout as sleep } from 'node:timers/promises';
import type { MongoClient } from 'mongodb';
import { isUnavailable } from '../failure.js';
import { createClient, hangUp } from './connection.js';
import { unlessAborted, within } from './deadline.js';

/** How long a host has to itself before the next one is tried beside it. */
const HEAD_START_MS = 250;
const RETRY_PAUSE_MS = 100;
/** For a connection, and for one round of short commands on it. */
const ATTEMPT_TIMEOUT_MS = 10_000;
/** A cluster that has never answered may be a mistyped URI, so it only gets the time to replace a leader. */
export const FIRST_CONTACT_RETRY_MS = 2000;

/** A client of one node alone. */
export interface Link {
  readonly host: string;
  readonly client: MongoClient;
}

const HOST_LIST = /^(mongodb:\/\/(?:[^/?]*@)?)([^/?]+)(.*)$/s;

/**
 * The nodes of a URI, with a client for one of them at a time.
 *
 * Left to itself the driver keeps choosing a frozen node until its heartbeat times out, which takes half a minute.
 */
export class Hosts {
  /** From host to URI, in the order to try them. */
  readonly #uris: Map<string, string>;
  #link: Link | undefined;

  constructor(
    uri: string,
    readonly signal: AbortSignal,
  ) {
    // Any other kind of URI is the driver's to resolve, or to refuse.
    const [, before, list, after] = HOST_LIST.exec(uri) ?? [];
    this.#uris = new Map(list?.split(',').map((host) => [host, `${before}${host}${after}`]) ?? [['the cluster', uri]]);
  }

  /** The link to the node in use, if there is one. */
  get current(): Link | undefined {
    return this.#link;
  }

  get hasAlternatives(): boolean {
    return this.#uris.size > 1;
  }

  /**
   * Runs a task on whichever node completes it first, favouring the one in use. It may run on several, so it must
   * leave nothing behind that closing its client would not end. Nodes that are unavailable are retried for a while.
   */
  async first<Result>(retryForMs: number, task: (link: Link) => Promise<Result>): Promise<Result> {
    const race = new AbortController();
    const abort = () => race.abort(this.signal.reason);
    this.signal.throwIfAborted();
    this.signal.addEventListener('abort', abort);
    const giveUpAt = performance.now() + retryForMs;
    const hosts = new Set([...(this.#link ? [this.#link.host] : []), ...this.#uris.keys()]);
    const attempts = [...hosts].map(async (host, rank) => {
      if (rank > 0) await sleep(rank * HEAD_START_MS, undefined, race);
      for (;;) {
        try {
          return await this.#attempt(host, task, race);
        } catch (error) {
          // A refusal would be the same on every node.
          if (!isUnavailable(error)) race.abort(error);
          if (race.signal.aborted || performance.now() >= giveUpAt) throw error;
        }
        await sleep(RETRY_PAUSE_MS, undefined, race);
      }
    });
    try {
      return await Promise.any(attempts);
    } catch (error) {
      throw race.signal.aborted ? race.signal.reason : (error as AggregateError).errors[0];
    } finally {
      this.signal.removeEventListener('abort', abort);
    }
  }

  /** Leaves the node in use, which goes to the back of the queue. */
  abandon(): void {
    const link = this.#link;
    if (!link) return;
    const uri = this.#uris.get(link.host) as string;
    this.#uris.delete(link.host);
    this.#uris.set(link.host, uri);
    this.#link = undefined;
    void hangUp(link.client);
  }

  async close(): Promise<void> {
    if (this.#link) await hangUp(this.#link.client);
  }

  async #attempt<Result>(host: string, task: (link: Link) => Promise<Result>, race: AbortController): Promise<Result> {
    const link = this.#link?.host === host ? this.#link : await this.#dial(host);
    try {
      const work = link.client.connect().then(() => task(link));
      const result = await within(ATTEMPT_TIMEOUT_MS, unlessAborted(work, race.signal));
      race.signal.throwIfAborted();
      race.abort();
      this.#link = link;
      return result;
    } catch (error) {
      if (this.#link === link) this.#link = undefined;
      void hangUp(link.client);
      throw error;
    }
  }

  async #dial(host: string): Promise<Link> {
    const uri = this.#uris.get(host) as string;
    const options = { connectTimeoutMS: ATTEMPT_TIMEOUT_MS, minHeartbeatFrequencyMS: RETRY_PAUSE_MS };
    return { host, client: await createClient(uri, options) };
  }
}
