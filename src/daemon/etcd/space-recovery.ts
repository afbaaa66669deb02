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
      // Compaction only frees pages inside the file, and the quota is on the file. One member at a time keeps a majority.
      for (const member of this.#client.connections) {
        if (await member.probe()) await member.call('Defragment', {}, DEFRAGMENT_DEADLINE_MS);
      }
      const { alarms } = await this.#client.request('Alarm', { action: 'GET' });
      for (const alarm of alarms) {
        if (alarm.kind === 'NOSPACE') await this.#client.request('Alarm', { action: 'DEACTIVATE', ...alarm });
      }
    } catch (error) {
      this.#log.error({ err: error }, 'could not free space in etcd');
    }
    this.#notBefore = performance.now() + PAUSE_MS;
  }
}
