import type { Logger } from 'pino';
import type { EtcdClient } from './client.js';

/** Defragmenting stalls a member, so it is not repeated at once when it frees too little. */
const PAUSE_MS = 5000;
const DEFRAGMENT_DEADLINE_MS = 120_000;

/** Lifts the alarm by which etcd refuses every write once its file has outgrown the quota. */
export class SpaceRecovery {
  readonly #client: EtcdClient;
  readonly #compact: () => Promise<void>;
  readonly #log: Logger;
  #notBefore = 0;

  constructor(client: EtcdClient, compact: () => Promise<void>, log: Logger) {
    this.#client = client;
    this.#compact = compact;
    this.#log = log;
  }

  /** Never rejects. The next refused write calls it again. */
  async recover(): Promise<void> {
    if (performance.now() < this.#notBefore) return;
    this.#notBefore = Number.POSITIVE_INFINITY;
    this.#log.warn('etcd is out of space; compacting and defragmenting it');
    try {
      await this.#compact();
      // Compaction only frees pages inside the file, and the quota is on the file. Every node that was refused does
      // this, so they go in the same order, and stop once one of them has finished.
      for (const member of this.#client.connections.toSorted((a, b) => a.url.localeCompare(b.url))) {
        if ((await this.#alarms()).length === 0) break;
        // A learner refuses the call.
        if ((await member.probe())?.isLearner === false) await member.call('Defragment', {}, DEFRAGMENT_DEADLINE_MS);
      }
      for (const alarm of await this.#alarms()) await this.#client.request('Alarm', { action: 'DEACTIVATE', ...alarm });
    } catch (error) {
      this.#log.error({ err: error }, 'could not free space in etcd');
    }
    this.#notBefore = performance.now() + PAUSE_MS;
  }

  async #alarms() {
    const { alarms } = await this.#client.request('Alarm', { action: 'GET' });
    return alarms.filter(({ kind }) => kind === 'NOSPACE');
  }
}
