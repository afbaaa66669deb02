import type { Doc } from '../../base/bson/document.js';
import type { Key, Span } from '../../base/bson/key.js';
import type { Partition } from '../../base/keys/partition.js';
import type { Namespace } from '../../base/namespace.js';
import type { OperationId, Origin } from '../../base/origin.js';
import type { NodeId } from '../../base/peers.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { AccountChange, AccountId } from '../access/account.js';
import type { Mark } from './journal.js';
import type { Patch } from './patch.js';

// What the journal holds. These names and shapes are a stored format; `encoding.ts` has its number.

/** What one node appends at once. */
export interface JournalRecord {
  readonly writer: NodeId;
  /** Drawn anew each time the writer starts. */
  readonly incarnation: number;
  /** Counts the incarnation's records from 1. After the first, several may be in flight, and arrive in any order. */
  readonly sequence: number;
  /** On a first record, the incarnation that it succeeds. */
  readonly replaces: number | undefined;
  readonly wallMs: number;
  readonly items: readonly Item[];
  /** Lanes whose commits will never be closed. Their parts are freed after the items, and then these parts are added. */
  readonly abandoned: readonly Lane[];
  readonly parts: readonly Part[];
}

/** Tells apart the commits of one writer that are being sent in parts. */
export type Lane = number;

/** The next bytes of a commit that is too big for one record. */
export interface Part {
  readonly lane: Lane;
  /** Its place in the lane. Version 1 sent parts in order, and gave none. */
  readonly number?: number;
  readonly bytes: Buffer;
}

export type Item = CommitItem | Control;

export interface CommitItem {
  readonly kind: 'commit';
  /** An encoded `Commit`, or the lane in which it has been sent ahead. */
  readonly body: Buffer | Lane;
  /** Not stored: the writer has it still, and need not decode its own body. */
  readonly decoded: Commit | undefined;
  /** The snapshot at which the commit's keys were read or last checked. */
  readonly checkedAt: ClusterTime;
  readonly builtOn: readonly Dependency[] | undefined;
}

/** A commit of the same writer whose result this one read before it was applied. */
export type Dependency = { readonly keys: readonly KeyHash[] } & (
  | { readonly appliedAt: ClusterTime }
  | { readonly item: number }
);

/** Stands for a document's `_id` or a unique index key, within its collection. */
export type KeyHash = number;

/** Changes that happen together at one cluster time, or not at all. */
export interface Commit {
  /** The version of each collection as the writer saw it, 0 if it did not exist. */
  readonly versions: readonly (readonly [Namespace, ClusterTime])[];
  readonly keys: readonly KeyHash[];
  readonly effects: readonly Effect[];
  readonly step: Step | undefined;
  /** Every commit that can give an event has one, unless it is of format 1. */
  readonly origin?: Origin | undefined;
}

/** Names a write across retries, whichever node they reach. */
export interface WriteId {
  /** The session's UUID in hex and then, if it is a user's, the digest of that user's name in base64url. */
  readonly session: string;
  readonly txnNumber: number;
}

/** Which of its write's commits this is, and what it adds to the reply. */
export interface Step extends WriteId {
  readonly number: number;
  readonly outcome: Progress | 'committed' | 'aborted';
}

export type StatementCounts = readonly [statement: number, matched: number, modified: number];

export interface Progress {
  /** The first statement that is not finished. */
  next: number;
  /** The last key that this statement has handled, if it writes many documents and has begun. */
  after?: Key | undefined;
  /** Beside `after`, the number of the collection that the statement has begun on. */
  space?: number | undefined;
  /** How many times a client's retry has had the statements that failed run again. */
  round?: number | undefined;
  /** Set if another commit may follow, so that it has the same id whichever attempt of the write makes it. */
  operation?: OperationId | undefined;
  matched: number;
  modified: number;
  upserted?: Doc[];
  /** Of this step's `upserted` and those of all before it, which must fit one reply. */
  upsertedBytes?: number | undefined;
  errors?: Doc[];
  counts?: StatementCounts[];
  /** The document that `findAndModify` returns. */
  value?: Doc;
}

export type Effect = Write | Define | Drop | Rename | DropDatabase | Backfill | HoldsArrays | MoveConsumer;

export interface Write {
  readonly kind: 'insert' | 'update' | 'replace' | 'delete';
  readonly namespace: Namespace;
  readonly key: Key;
  /** The finished document, `_id` first. For a delete, or beside a patch, only its `_id`. */
  readonly document: Doc;
  readonly patch: Patch | undefined;
  readonly grownBytes: number;
  readonly description: Doc | undefined;
  readonly disambiguatedPaths: Doc | undefined;
  /** The pre-image, if the collection keeps images and history cannot work it out. */
  readonly before: Doc | undefined;
  /** Set if history is to keep the patch in place of images. See `history/events/image-chains.ts`. */
  readonly imageBase?: ClusterTime | undefined;
}

export interface IndexSpec {
  readonly spec: Doc;
  /** Who is filling it with the documents older than it. Until that ends it is maintained but not read. */
  readonly builder?: { readonly node: NodeId; readonly incarnation: number } | undefined;
}

export interface Definition {
  /** A view has none. */
  readonly uuid: Buffer | undefined;
  readonly options: Doc;
  readonly indexes: readonly IndexSpec[];
}

/** Creates a collection or a view, or replaces its definition. */
export interface Define {
  readonly kind: 'define';
  readonly namespace: Namespace;
  readonly definition: Definition;
  readonly event?: {
    readonly operation: 'create' | 'modify' | 'createIndexes' | 'dropIndexes' | 'shardCollection';
    readonly fields: Doc;
  };
}

export interface Drop {
  readonly kind: 'drop';
  readonly namespace: Namespace;
}

export interface Rename {
  readonly kind: 'rename';
  readonly namespace: Namespace;
  readonly to: Namespace;
}

/** Follows the drops of a database's collections. */
export interface DropDatabase {
  readonly kind: 'dropDatabase';
  readonly namespace: Namespace;
}

/** Has each replica add the documents of a span to an index that is being built. */
export interface Backfill {
  readonly kind: 'backfill';
  readonly namespace: Namespace;
  readonly index: string;
  readonly span: Span;
}

/** The stream that a consumer's name is tied to. */
export interface Followed {
  /** A namespace, a database, or empty for the cluster. */
  readonly scope: string;
  /** Its partition, under the name that the stored format gives it. */
  readonly share: Partition | undefined;
  readonly owner?: AccountId | undefined;
  /** Where its first stream asked to start, in that client's words. Format 1 did not keep it. */
  readonly began?: string | undefined;
}

export interface ConsumerPosition {
  /** None until a stream has opened under its name. */
  readonly follows: Followed | undefined;
  /** The cluster's time when an operator last moved it, if one has. */
  readonly soughtAt?: ClusterTime | undefined;
  /** The text of a resume token. */
  readonly token: string;
  /** The highest floor of history from which that token resumes. */
  readonly floorMax: ClusterTime;
}

/** Stores a consumer's position, or without one drops the consumer. */
export interface MoveConsumer {
  readonly kind: 'moveConsumer';
  readonly name: string;
  readonly to: ConsumerPosition | undefined;
}

/** Only some nodes see a collection's documents, and every node plans its queries, so the writer tells them. */
export interface HoldsArrays {
  readonly kind: 'holdsArrays';
  readonly namespace: Namespace;
  readonly index: string;
  /** A bit for each field of the index. */
  readonly fields: number;
}

/** A change to the cluster itself. None gives an event. */
export type Control =
  | Tick
  | ChangeAccounts
  | Announce
  | Drain
  | Remove
  | Configure
  | RangeChange
  | Place
  | Hold
  | Lack
  | BackupPoint
  | BackupDone
  | EndSessions;

/** A mark, and how many bytes the journal had taken in all by then. */
export interface SizedMark extends Mark {
  readonly bytes: number;
}

export interface Tick {
  readonly kind: 'tick';
  /** `elapsedMs` was measured from when the writer applied the tick of this number. */
  readonly since: number;
  readonly elapsedMs: number;
  /** How far the writer no longer needs the journal. */
  readonly saved: SizedMark;
}

export interface Announce {
  readonly kind: 'announce';
  readonly standing: 'joining' | 'live' | 'leaving';
  readonly address: string;
  readonly peerAddress: string;
  /** It is given ranges only when no other node can take them, or by name. */
  readonly avoidsLeading: boolean;
  /** It is given data only when no other node can take it. */
  readonly avoidsStoring: boolean;
  /** Replicas are spread over zones. */
  readonly zone?: string | undefined;
  readonly saved: SizedMark;
}

export interface Drain {
  readonly kind: 'drain';
  readonly node: NodeId;
  readonly isDraining: boolean;
}

export interface Remove {
  readonly kind: 'remove';
  readonly node: NodeId;
}

/** What the nodes tell drivers that they are. */
export const TOPOLOGIES = ['router', 'replica-set'] as const;
export type Topology = (typeof TOPOLOGIES)[number];

export interface Settings {
  readonly historyRetentionSeconds: number;
  /** Null keeps images as long as their events. */
  readonly imageRetentionSeconds: number | null;
  /** How far back history is kept for a consumer that has not acknowledged it. */
  readonly consumerRetentionSeconds: number;
  readonly rangeBytesMax: number;
  readonly replicas: number;
  readonly balances: boolean;
  /** How long a node may be down before its replicas are made again elsewhere. */
  readonly repairAfterSeconds: number;
  /** A command that takes this long is logged. Null logs none. It is `SLOW_OPERATION_MS` until it is set. */
  readonly slowOperationMs?: number | null;
  /** A router, until it is set. */
  readonly topology?: Topology;
  /** Whether collections keep images unless they have turned them off. They do not until it is set. */
  readonly keepsImages?: boolean;
}

export interface Configure {
  readonly kind: 'configure';
  readonly settings: Partial<Settings>;
}

export interface ChangeAccounts {
  readonly kind: 'accounts';
  readonly change: AccountChange;
  readonly replacesVersion: number;
}

export type RangeChange = Split | Merge | Lead | Recount;

export interface Split {
  readonly kind: 'split';
  readonly space: number;
  readonly at: Key;
  readonly bound: Doc;
  /** For how long the balancer does not merge it again. */
  readonly keptMs: number;
}

export interface Merge {
  readonly kind: 'merge';
  readonly space: number;
  readonly span: Span;
}

export interface Lead {
  readonly kind: 'lead';
  readonly range: number;
  readonly leader: NodeId;
  readonly replacesEpoch: number;
  /** For how long the balancer does not move it again. */
  readonly keptMs?: number;
}

/** What must be added to a range's guessed counts to make them true. */
export interface Recount {
  readonly kind: 'recount';
  readonly range: number;
  readonly guessedAt: ClusterTime;
  readonly documents: number;
  readonly bytes: number;
}

interface AboutItem {
  readonly of: 'range' | 'segment';
  readonly item: number;
}

/** Begins to move a range or a segment to other replicas. */
export interface Place extends AboutItem {
  readonly kind: 'place';
  readonly replaces: ClusterTime;
  readonly target: readonly NodeId[];
}

/** The writer has all of the item on its disk. */
export interface Hold extends AboutItem {
  readonly kind: 'hold';
  readonly placedAt: ClusterTime;
}

/** The writer is listed as a replica, and has lost the item. */
export interface Lack extends AboutItem {
  readonly kind: 'lack';
}

/** Changes nothing. The nodes that give their files to this backup all freeze them right after its record. */
export interface BackupPoint {
  readonly kind: 'backup';
  readonly id: string;
}

/** A backup that holds every commit up to this time has been written to its end. */
export interface BackupDone {
  readonly kind: 'backupDone';
  readonly through: ClusterTime;
}

/** Frees the replies that are kept for retries of these sessions' writes. */
export interface EndSessions {
  readonly kind: 'endSessions';
  readonly sessions: readonly string[];
}

/** A commit's time if it was applied, or why it is void. */
export type Verdict = ClusterTime | string;

export const isApplied = (verdict: Verdict | undefined): verdict is ClusterTime => typeof verdict === 'number';
