/** A place in the journal. It is stored with what was applied up to it, and handed back to `follow` and `trim`. */
export interface Mark {
  /** Counts records from 1, without gaps, and carries on when a node's journal becomes a cluster's. */
  readonly position: number;
  /** What the journal needs besides to find the record again: etcd's revision. 0 where it needs nothing. */
  readonly revision: number;
}

export interface JournalEntry extends Mark {
  readonly record: Buffer;
}

export interface Follower {
  /** Receives durable records in order, each position exactly once. The follower may keep the buffers. */
  deliver(entries: readonly JournalEntry[]): void;
  /** The next record has been trimmed, so only a snapshot from another node can continue. Nothing follows. */
  stranded(): void;
  /** The journal is damaged, or is not the one that was followed so far. Nothing follows. */
  failed(error: Error): void;
}

/** The one order of everything that happens in a cluster. */
export interface Journal {
  /** How long the next record should be at most. It may change from one record to the next. */
  readonly recordBytesMax: number;
  /** How many records one writer may have appended and not yet seen applied. */
  readonly flightsMax: number;
  /** Set if a record costs so much more than a commit that a short wait for more commits pays. */
  readonly isWorthGathering?: boolean;

  /**
   * Resolves once the record is durable. A rejection, which comes in bounded time, means that it may or may
   * not be there; the caller sends the same bytes again, and apply discards the repeat.
   */
  append(record: Buffer): Promise<void>;

  /** Delivers every record after the mark, riding out any outage, until the returned function is called. */
  follow(after: Mark, follower: Follower): () => void;

  /** A position at or past every record that was durable when this was called. Rejects in bounded time. */
  barrier(): Promise<number>;

  /** Allows the records up to and including the mark to be forgotten. */
  trim(through: Mark): Promise<void>;
}
