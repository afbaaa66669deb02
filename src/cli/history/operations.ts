import { BSON, type MongoClient, Timestamp } from 'mongodb';
import { Admin } from '../admin/admin.js';
import { readBatches } from '../client/raw-reads.js';
import type { Moment } from '../events/moment.js';
import { SERVER_CODE, serverCodeOf } from '../failure.js';
import { namespaceOf, type Scope } from '../input/namespace.js';

export interface Origin {
  readonly operation: string;
  readonly command: string;
  readonly user?: string;
  readonly userDb?: string;
  readonly appName?: string;
  readonly comment?: unknown;
}

/** What one operation did. A node sends it in parts, which add up. */
export interface Summary {
  /** Missing if it is another user's and hidden, or if the first release made the commit. */
  readonly origin?: Origin;
  /** Of its first commit. */
  readonly clusterTime: Timestamp;
  readonly wallTime: Date;
  namespaces: string[];
  inserted: number;
  updated: number;
  deleted: number;
  schemaChanges: string[];
}

export interface OperationsQuery {
  readonly scope: Scope;
  readonly since: Moment | undefined;
  readonly until: Moment | undefined;
  readonly author: string | undefined;
  readonly command: string | undefined;
  readonly documentsMin: number;
  readonly limit: number;
}

export interface Listing {
  /** The latest that were asked for, oldest first. */
  readonly operations: readonly Summary[];
  readonly hasEarlier: boolean;
  /** Where history begins, if `since` asked for an earlier time. */
  readonly oldestSeconds: number | undefined;
}

/** The search begins this far before its end, and goes this many times further back until it has found enough. */
const FIRST_WINDOW_SECONDS = 60;
const WINDOW_GROWTH = 16;
/** How many operations are remembered while they are below `documentsMin`. One that is forgotten starts again at 0. */
const SMALL_OPERATIONS_MAX = 100_000;
const EXPIRIES_MAX = 5;
const INCREMENT_MAX = 2 ** 32 - 1;

export const documentsOf = ({ inserted, updated, deleted }: Summary): number => inserted + updated + deleted;

const nameOf = ({ origin, clusterTime }: Summary): string => origin?.operation ?? clusterTime.toString();

/** An operation has no commit before this second. Its id starts with the second in which it began. */
const firstSecondOf = ({ origin, clusterTime }: Summary): number =>
  origin ? Number.parseInt(origin.operation.slice(0, 8), 16) : clusterTime.t;

function add(total: Summary | undefined, part: Summary): Summary {
  if (!total) return part;
  for (const count of ['inserted', 'updated', 'deleted'] as const) total[count] += part[count];
  for (const list of ['namespaces', 'schemaChanges'] as const)
    total[list] = [...new Set([...total[list], ...part[list]])];
  return total;
}

/** Lists operations from the end of a stretch of history backwards, so that it reads little more than it shows. */
export async function listOperations(client: MongoClient, query: OperationsQuery): Promise<Listing> {
  const { since, until, limit } = query;
  const { oldestTime, newestTime } = await new Admin(client).history();
  const end =
    until && until.seconds <= newestTime.t
      ? new Timestamp({ t: until.seconds, i: until.increment ?? INCREMENT_MAX })
      : newestTime;
  const start = since && since.seconds > oldestTime.t ? since : undefined;
  const read = (seconds: number) =>
    readParts(client, query, seconds > (start?.seconds ?? oldestTime.t) ? { seconds } : start, end);

  let [seconds, latest] = [end.t, [] as Summary[]];
  for (let window = FIRST_WINDOW_SECONDS; latest.length <= limit; window *= WINDOW_GROWTH) {
    seconds = end.t - window;
    latest = await findLatest(read(seconds), query);
    if (seconds <= (start?.seconds ?? oldestTime.t)) break;
  }
  const hasEarlier = latest.length > limit;
  // Operations that began before the window, or were forgotten and met again, have been counted only in part.
  const operations = hasEarlier ? await recount(latest.slice(-limit), read) : latest;
  const isCutShort = since !== undefined && since.seconds < oldestTime.t && !hasEarlier;
  return { operations, hasEarlier, oldestSeconds: isCutShort ? oldestTime.t : undefined };
}

/** One more than the limit, if there are so many. */
async function findLatest(parts: AsyncIterable<Summary>, { documentsMin, limit }: OperationsQuery): Promise<Summary[]> {
  const [found, small] = [new Latest(limit + 1), new Latest(SMALL_OPERATIONS_MAX)];
  for await (const part of parts) {
    const name = nameOf(part);
    const total = add(found.get(name) ?? small.get(name), part);
    (documentsOf(total) >= documentsMin ? found : small).set(name, total);
  }
  return inOrder(found.values()).slice(-(limit + 1));
}

async function recount(operations: readonly Summary[], read: (seconds: number) => AsyncIterable<Summary>) {
  const totals = new Map<string, Summary | undefined>(operations.map((each) => [nameOf(each), undefined]));
  for await (const part of read(operations.reduce((least, each) => Math.min(least, firstSecondOf(each)), Infinity))) {
    if (totals.has(nameOf(part))) totals.set(nameOf(part), add(totals.get(nameOf(part)), part));
  }
  return inOrder([...totals.values()].flatMap((total) => total ?? []));
}

const inOrder = (summaries: Summary[]): Summary[] => summaries.sort((a, b) => a.clusterTime.compare(b.clusterTime));

/** Keeps at least so many of the entries that were set last, and at most twice as many. */
class Latest {
  #older = new Map<string, Summary>();
  #newer = new Map<string, Summary>();

  constructor(private readonly count: number) {}

  get(name: string): Summary | undefined {
    return this.#newer.get(name) ?? this.#older.get(name);
  }

  set(name: string, summary: Summary): void {
    this.#older.delete(name);
    if (this.#newer.set(name, summary).size >= this.count) [this.#older, this.#newer] = [this.#newer, new Map()];
  }

  values(): Summary[] {
    return [...this.#older.values(), ...this.#newer.values()];
  }
}

/** @param start Without it, the oldest time. That is about to expire, and the next oldest will do if it has. */
async function* readParts(client: MongoClient, query: OperationsQuery, start: Moment | undefined, until: Timestamp) {
  const since = start && new Timestamp({ t: start.seconds, i: start.increment ?? 0 });
  const command = { teselaOperations: namespaceOf(query.scope), since, until };
  for (let expiries = 0, hasBegun = false; ; expiries++) {
    try {
      for await (const batch of readBatches(client.db('admin'), command)) {
        hasBegun = true;
        yield* batch.map((bytes) => BSON.deserialize(bytes) as Summary).filter((part) => passes(part, query));
      }
      return;
    } catch (error) {
      const mayRetry = !since && !hasBegun && expiries < EXPIRIES_MAX;
      if (!mayRetry || serverCodeOf(error) !== SERVER_CODE.ChangeStreamHistoryLost) throw error;
    }
  }
}

function passes({ origin, wallTime }: Summary, { since, until, author, command }: OperationsQuery): boolean {
  const ms = wallTime.getTime();
  if (ms < (since?.wallMs ?? ms) || ms > (until?.wallMs ?? ms)) return false;
  const isBy = author === undefined || [origin?.user, origin?.appName].includes(author);
  return isBy && (command === undefined || origin?.command.toLowerCase() === command.toLowerCase());
}
