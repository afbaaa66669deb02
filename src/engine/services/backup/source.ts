import { CommandError } from '../../base/errors.js';
import type { NodeId } from '../../base/peers.js';
import type { Sliced } from '../../base/structures/sliced.js';
import { waitAtMost } from '../../base/time/clock.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { ReadCore, UpkeepCore } from '../../cluster/core.js';
import { Method } from '../../cluster/rpc.js';
import type { Replica } from '../../storage/apply/replica.js';
import { partsOf, pathOf } from '../../storage/history/archive/files.js';
import type { JournalRecord } from '../../storage/journal/record.js';
import { STORE_FILE } from '../../storage/store/sqlite/database.js';
import { type BackupFile, pieceLength, readPiece } from './files.js';
import { type Offer, offerOf } from './offer.js';

type BackupId = string;

interface OfferRequest {
  readonly id: BackupId;
  /** The time of the backup's record in the journal. */
  readonly time: ClusterTime;
}

interface PieceRequest {
  readonly id: BackupId;
  readonly path: string;
  readonly start: number;
}

/** A node's part in a backup. Each answer is undefined if the node is unavailable. */
export interface SourceCalls {
  /** Has the node freeze its files at the backup's record. Throws if it is busy with another backup. */
  reserve(id: BackupId): unknown;
  offer(request: OfferRequest): Promise<Offer | undefined>;
  read(request: PieceRequest): Buffer | Promise<Buffer | undefined>;
  renew(id: BackupId): unknown;
  end(id: BackupId): unknown;
}

const RESERVE = new Method<BackupId, void>('reserveForBackup');
const OFFER = new Method<OfferRequest, Offer | undefined>('offerForBackup');
const READ = new Method<PieceRequest, Buffer>('readForBackup');
const RENEW = new Method<BackupId, void>('renewBackup');
const END = new Method<BackupId, void>('endBackup');

export const remoteSource = ({ links }: ReadCore, node: NodeId): SourceCalls => ({
  reserve: (id) => links.ask(node, RESERVE, id),
  offer: (request) => links.ask(node, OFFER, request),
  read: (request) => links.ask(node, READ, request),
  renew: (id) => links.ask(node, RENEW, id),
  end: (id) => links.ask(node, END, id),
});

/** The node that runs a backup renews it each second. One that has been silent for this long has died. */
const UNRENEWED_MS_MAX = 20_000;
/** A node that is further behind than this is passed over. */
const LAG_MS_MAX = 5000;

interface Hold {
  readonly id: BackupId;
  renewedMs: number;
  frozen?: { readonly offer: Offer; readonly files: ReadonlyMap<string, BackupFile>; thaw(): void };
}

export const notKept = (): CommandError =>
  new CommandError('SnapshotTooOld', 'The backup is no longer kept, or has no such file');

/** Holds a checkpoint of this node for one backup at a time, while it goes on serving. */
export class BackupSource implements SourceCalls {
  #hold: Hold | undefined;

  constructor(private readonly core: UpkeepCore) {
    const { service } = core.links;
    service.on(RESERVE, (id) => this.reserve(id));
    service.on(OFFER, (request) => this.offer(request));
    service.on(READ, (request) => this.read(request));
    service.on(RENEW, (id) => this.renew(id));
    service.on(END, (id) => this.end(id));
  }

  reserve(id: BackupId): void {
    const { nodeId, clock } = this.core;
    this.core.checkServing();
    if (this.#hold) throw new CommandError('ConflictingOperationInProgress', `${nodeId} is busy with another backup`);
    this.#hold = { id, renewedMs: clock.monotonicMs() };
  }

  /** The apply loop calls it right after each record, and has taken a checkpoint if that is of a backup. */
  observe({ items }: JournalRecord, replica: Replica): void {
    const hold = this.#hold;
    if (hold && !hold.frozen && items.some((item) => item.kind === 'backup' && item.id === hold.id))
      this.#freeze(hold, replica);
  }

  /** Freezes the files for a backup that needs no other node, and so no record to agree on. */
  async freezeAtOnce(id: BackupId): Promise<Offer> {
    this.reserve(id);
    const offer = await this.core.changeInSlices((replica) => this.#checkpointAndFreeze(id, replica));
    if (!offer) throw notKept();
    return offer;
  }

  async offer({ id, time }: OfferRequest): Promise<Offer | undefined> {
    const { clock, replica } = this.core;
    await waitAtMost(clock, LAG_MS_MAX, replica.appliedTime.reached(time));
    return this.#holdFor(id)?.frozen?.offer;
  }

  read({ id, path, start }: PieceRequest): Buffer {
    // Closing the store writes to its file.
    this.core.checkServing();
    const file = this.#holdFor(id)?.frozen?.files.get(path);
    if (!file) throw notKept();
    const { store, history } = this.core.replica;
    // Each piece is checked, since a backup's own checksums would vouch for whatever damage went into it.
    if (path === STORE_FILE) return store.sums.read(start, pieceLength(file, start));
    const piece = readPiece(store.directory, file, start);
    for (const copy of history.archive.files.all()) {
      const part = partsOf(copy).find((each) => pathOf(copy, each) === path);
      if (part) history.archive.check(copy, part, start, piece.length);
    }
    return piece;
  }

  renew(id: BackupId): void {
    const hold = this.#holdFor(id);
    if (hold) hold.renewedMs = this.core.clock.monotonicMs();
  }

  end(id: BackupId): void {
    const hold = this.#holdFor(id);
    hold?.frozen?.thaw();
    if (hold) this.#hold = undefined;
  }

  endIfAbandoned(): void {
    const hold = this.#hold;
    if (hold && this.core.clock.monotonicMs() - hold.renewedMs > UNRENEWED_MS_MAX) this.end(hold.id);
  }

  #holdFor(id: BackupId): Hold | undefined {
    return this.#hold?.id === id ? this.#hold : undefined;
  }

  *#checkpointAndFreeze(id: BackupId, replica: Replica): Sliced<Offer | undefined> {
    yield* replica.checkpoint();
    const hold = this.#holdFor(id);
    return hold && this.#freeze(hold, replica);
  }

  /** A checkpoint must have just ended. It leaves the file incomplete if another program is reading the store. */
  #freeze(hold: Hold, replica: Replica): Offer | undefined {
    if (!replica.checkpointer.isFileWhole) return undefined;
    const offer = offerOf(this.core);
    const files = [offer.store, ...offer.segments.flatMap((segment) => segment.files)];
    hold.frozen = { offer, files: new Map(files.map((file) => [file.path, file])), thaw: replica.store.freeze() };
    return offer;
  }
}
