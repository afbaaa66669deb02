import { randomBytes } from 'node:crypto';
import { CommandError } from '../../base/errors.js';
import type { NodeId } from '../../base/peers.js';
import { sleep } from '../../base/time/clock.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { UpkeepCore } from '../../cluster/core.js';
import { rangeAt, segmentOf } from '../../cluster/subjects.js';
import { type BackupFile, nodesOf, splitPath } from './files.js';
import { countOf, coverOf, type Lacks, lacksOf, type Offer } from './offer.js';
import { BackupSource, notKept, remoteSource, type SourceCalls } from './source.js';

export interface Listing {
  readonly position: number;
  readonly time: ClusterTime;
  readonly files: readonly BackupFile[];
}

/** Who copies a backup, and how to tell that they have stopped. */
export interface BackupClient {
  isDone(idleMs: number): boolean;
}

interface Backup {
  readonly id: string;
  readonly nodes: readonly NodeId[];
  readonly client: BackupClient;
  readAtMs: number;
}

/** This is long enough to outlast a link that is wrongly taken for broken. */
const PATIENCE_MS = 3000;
const RETRY_MS = 250;

/** Has enough nodes to hold everything freeze their files at one position, and relays those files to a client. */
export class Backups {
  readonly source: BackupSource;
  readonly #byPosition = new Map<number, Backup>();

  constructor(private readonly core: UpkeepCore) {
    this.source = new BackupSource(core);
  }

  /** Begins a backup, which will have everything that this node has applied. */
  async open(client: BackupClient): Promise<Listing> {
    const { clock } = this.core;
    await this.#endFinished();
    for (const untilMs = clock.monotonicMs() + PATIENCE_MS; ; await sleep(clock, RETRY_MS)) {
      const id = randomBytes(8).toString('hex');
      const offers = await this.#gather(id);
      const { files, lacks } = coverOf(offers);
      const nodes = countOf(lacks) === 0 ? nodesOf(files) : [];
      await this.#end(id, nodes);
      if (nodes.length > 0) {
        const [{ position, time }] = offers;
        this.#byPosition.set(position, { id, nodes, client, readAtMs: clock.monotonicMs() });
        return { position, time, files };
      }
      if (clock.monotonicMs() >= untilMs) throw this.#incomplete(lacks);
    }
  }

  async read(position: number, fullPath: string, start: number): Promise<Buffer> {
    const { clock } = this.core;
    const backup = this.#byPosition.get(position);
    const [node, path] = splitPath(fullPath);
    if (!backup?.nodes.includes(node)) throw notKept();
    backup.readAtMs = clock.monotonicMs();
    for (const untilMs = backup.readAtMs + PATIENCE_MS; ; await sleep(clock, RETRY_MS)) {
      const piece = await this.#at(node).read({ id: backup.id, path, start });
      if (piece) return piece;
      if (clock.monotonicMs() >= untilMs) throw new CommandError('HostUnreachable', `${node} stopped answering`);
    }
  }

  /** Must be called each second. */
  async upkeep(): Promise<void> {
    const renewals = [...this.#byPosition.values()].flatMap(({ id, nodes }) =>
      nodes.map((node) => this.#at(node).renew(id)),
    );
    this.source.endIfAbandoned();
    await Promise.all([...renewals, this.#endFinished()]);
  }

  /** Gathers the offers of the nodes, with this node's first. */
  async #gather(id: string): Promise<[Offer, ...Offer[]]> {
    const { core, source } = this;
    if (countOf(lacksOf(core)) === 0) return [await source.freezeAtOnce(id)];
    try {
      // In one order, so that of two backups which begin together one goes ahead.
      for (const node of core.state.members.ids()) await this.#at(node).reserve(id);
      core.checkServing();
      await core.writer.control({ kind: 'backup', id });
      const request = { id, time: core.replica.time };
      const others = core.state.members.ids().filter((node) => node !== core.nodeId);
      const [own, ...rest] = await Promise.all([core.nodeId, ...others].map((node) => this.#at(node).offer(request)));
      if (!own) throw notKept();
      return [own, ...rest.flatMap((offer) => offer ?? [])];
    } catch (error) {
      await this.#end(id);
      throw error;
    }
  }

  async #endFinished(): Promise<void> {
    for (const [position, { id, client, readAtMs }] of this.#byPosition) {
      if (!client.isDone(this.core.clock.monotonicMs() - readAtMs)) continue;
      this.#byPosition.delete(position);
      await this.#end(id);
    }
  }

  async #end(id: string, spared: readonly NodeId[] = []): Promise<void> {
    const nodes = this.core.state.members.ids();
    await Promise.all(nodes.map((node) => spared.includes(node) || this.#at(node).end(id)));
  }

  #at(node: NodeId): SourceCalls {
    return node === this.core.nodeId ? this.source : remoteSource(this.core, node);
  }

  #incomplete(lacks: Lacks): CommandError {
    const { core } = this;
    const [range] = lacks.ranges.flatMap((id) => core.state.ranges.get(id) ?? []);
    const [segment] = lacks.segments.flatMap((id) => core.state.segments.get(id) ?? []);
    const about = range ? rangeAt(core, range.space, range.from) : segment && segmentOf(core, segment);
    const { description, replicas = [] } = about?.() ?? {};
    const example = description ? `, such as ${description}, on ${replicas.toSorted().join(', ') || 'no node'}` : '';
    return new CommandError(
      'HostUnreachable',
      `No node that answers holds ${countOf(lacks)} of the ranges and segments of history${example}.`,
    );
  }
}
