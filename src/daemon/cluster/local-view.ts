import { EventEmitter } from 'node:events';
import type { Logger } from 'pino';
import type { NodeId } from '../../engine/base/peers.js';
import { Deferred } from '../../engine/base/structures/deferred.js';
import type { Identity } from '../tls/identity.js';
import { type ClusterFile, type FinalStage, nameDirectory, writeClusterFile } from './cluster-file.js';
import { certificatesOf, type Roster, type RosterNode, standingIn } from './roster.js';
import { rosterOf } from './roster-store.js';

/** What this node believes of its cluster, kept in its cluster file. Emits `roster` when it learns of a newer one. */
export class LocalView extends EventEmitter<{ roster: [] }> {
  readonly nodeId: NodeId;
  /** The name of the data directory. */
  readonly applicant: string;
  /** Whether the last attempt to read the roster in etcd succeeded. */
  hasMajority = false;
  readonly #ended = new Deferred<FinalStage>();
  #file: ClusterFile;
  #savedFile: ClusterFile;
  #isClosed = false;

  /** @param file The cluster file as it is on disk. */
  constructor(
    private readonly dataDir: string,
    file: ClusterFile,
    private readonly identity: Identity,
    private readonly log: Logger,
  ) {
    super();
    this.nodeId = file.nodeId;
    this.applicant = nameDirectory(dataDir);
    this.#file = this.#savedFile = file;
    identity.trust(certificatesOf(file.roster));
  }

  get file(): ClusterFile {
    return this.#file;
  }

  get roster(): Roster {
    return this.#file.roster;
  }

  get savedSerial(): number {
    return this.#savedFile.roster.serial;
  }

  get own(): RosterNode | undefined {
    return this.roster.nodes.find(({ id }) => id === this.nodeId);
  }

  get others(): RosterNode[] {
    return this.roster.nodes.filter(({ id }) => id !== this.nodeId);
  }

  /** Resolves when the directory has reached a stage in which it must not run. */
  get ended(): Promise<FinalStage> {
    return this.#ended.promise;
  }

  get finalStage(): FinalStage | undefined {
    const { stage } = this.#file;
    return stage === 'admitted' || stage === 'member' ? undefined : stage;
  }

  /** Trusts the roster's nodes from now on, unless a later roster is known already. */
  adopt(roster: Roster): void {
    if (roster.serial <= this.roster.serial) return;
    const standing = standingIn(roster, this.nodeId, this.applicant);
    if (standing !== 'member') this.end(standing);
    this.identity.trust(certificatesOf(roster));
    this.save({ roster: rosterOf(roster) });
    this.emit('roster');
  }

  end(stage: FinalStage): void {
    if (this.finalStage) return;
    this.save({ stage });
    this.#ended.resolve(stage);
  }

  /** A full disk merely puts the write off until the next call. */
  save(changes: Partial<ClusterFile>): void {
    this.#file = { ...this.#file, ...changes };
    if (this.#isClosed || JSON.stringify(this.#file) === JSON.stringify(this.#savedFile)) return;
    try {
      writeClusterFile(this.dataDir, this.#file);
      this.#savedFile = this.#file;
    } catch (error) {
      this.log.warn({ reason: (error as Error).message }, "could not save the cluster's roster");
    }
  }

  close(): void {
    this.#isClosed = true;
  }
}
