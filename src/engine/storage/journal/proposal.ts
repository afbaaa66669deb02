import { encode } from '../../base/codec.js';
import { Deferred } from '../../base/structures/deferred.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Commit, Control, KeyHash, Lane, Verdict } from './record.js';

/** Bounds on what encoding adds to an item and to a key, so that a record is sized before it is encoded. */
export const ITEM_OVERHEAD_BYTES = 64;
const KEY_BYTES = 9;

/** The unapplied commits that a commit builds on, each with the keys that it has read from it. */
export type DependenciesOf = ReadonlyMap<Proposal, readonly KeyHash[]>;

/** A commit, and the pieces that encode it. */
export interface EncodedCommit {
  readonly commit: Commit;
  readonly pieces: readonly Buffer[];
}

/** A commit or a control on its way through the journal. A rejection means that its fate is unknown. */
export class Proposal extends Deferred<Verdict> {
  verdict: Verdict | undefined;
  /** The record that carries it, and its place there. */
  sequence: number | undefined;
  item = 0;
  /** For a commit too big for one record: where its parts are sent. */
  lane: Lane | undefined;
  /** Of its pieces, what has not been sent ahead in parts. */
  unsentBytes = 0;
  /** What it takes in a record besides its pieces. */
  readonly overheadBytes: number = ITEM_OVERHEAD_BYTES;

  /** @param recheck For a commit sent in parts: checks its keys again once they are in, and gives the time. */
  constructor(
    readonly content: EncodedCommit | Control,
    public checkedAt: ClusterTime = 0,
    public dependencies?: DependenciesOf,
    public recheck?: () => Promise<ClusterTime>,
  ) {
    super();
    if ('pieces' in content) for (const { length } of content.pieces) this.unsentBytes += length;
    else this.overheadBytes += encode(content).length;
    for (const keys of dependencies?.values() ?? []) {
      this.overheadBytes += ITEM_OVERHEAD_BYTES + KEY_BYTES * keys.length;
    }
  }

  /** What it takes in the record that carries or closes it. */
  get bytes(): number {
    return this.overheadBytes + this.unsentBytes;
  }

  settle(verdict: Verdict): void {
    this.verdict = verdict;
    // On a hot document each proposal names the one before, and the chain would never be collected.
    this.dependencies = undefined;
    this.resolve(verdict);
  }

  fail(error: unknown): void {
    this.verdict = 'its fate is unknown';
    this.reject(error);
  }
}
