import type { EventCounter } from '../harness/event-counter.js';
import type { Scope } from '../harness/scope.js';
import type { Shape } from './shapes.js';

/** The target has no fair equivalent of the row. The report gives the reason. */
export class NoEquivalent extends Error {}

/** What the rows need of a database. Each row is written once, against this. */
export interface Store {
  /** False where each stream costs a server process that decodes the whole log, so nobody opens a thousand. */
  readonly suitsManyStreams: boolean;
  /** A new, empty collection or table. */
  createTable(scope: Scope, options?: TableOptions): Promise<Table>;
}

export interface TableOptions {
  /** Orders, unless this says otherwise. */
  shape?: Shape;
  /** Records each row as it was before a change. */
  images?: boolean;
}

export interface Table {
  readonly shape: Shape;
  connect(scope: Scope): Promise<Client>;
  /** Builds an index on `customerId`. */
  indexCustomers(): Promise<unknown>;
  /** The upkeep that an operator would run after loading, which is not timed. */
  settle(): Promise<unknown>;
  /** Through the usual Node.js driver, over a pool of that many connections. */
  connectDriver(scope: Scope, connections: number): Promise<BasicClient>;
  /** A position that streams can start after, any number of times, while the scope is open. */
  bookmark(scope: Scope): Promise<string>;
  /** Connects, but asks for nothing until `start`. */
  prepareStream(scope: Scope, options: StreamOptions): Promise<Stream>;
  /** The same through the usual Node.js driver, which decodes every event. */
  prepareDriverStream(scope: Scope, replay: Replay): Promise<Stream>;
  /** The database's own program for printing changes, one a line. */
  prepareTail(scope: Scope, replay: Replay): Promise<Tail>;
}

export const RANGE_DOCUMENTS = 100;

export interface BasicClient {
  insert(id: number): Promise<unknown>;
  read(id: number): Promise<void>;
}

/** One connection, with one request in flight. Every write is durable, and every reply is checked. */
export interface Client extends BasicClient {
  insertBatch(firstId: number, count: number): Promise<void>;
  /** `revision` must be new to the order, or MongoDB's protocol makes no event of it. */
  update(id: number, revision: number): Promise<void>;
  /** An insert, an update and the commit: three round trips and two events. */
  transact(insertId: number, updateId: number, revision: number): Promise<void>;
  /** The first `RANGE_DOCUMENTS` orders, by customer, of as many customers from that one on. */
  readRange(customerId: number): Promise<void>;
  /** Counts the orders of one city, which no index holds, in a table of that many. */
  countInCity(orders: number): Promise<void>;
  totalByCity(): Promise<void>;
}

export type View =
  | { kind: 'plain' }
  /** Updates with the order before and after. */
  | { kind: 'images' }
  /** Updates with the current order. */
  | { kind: 'lookup' }
  /** Only orders with the rare status. */
  | { kind: 'filtered' }
  /** Only each order's key and status. */
  | { kind: 'projected' }
  /** Only the orders of one customer or tenant. */
  | { kind: 'own'; field: OwnerField; value: number };

export type OwnerField = 'customerId' | 'tenantId';

export interface Replay {
  after: string;
  /** How many events are wanted, so that the server need not look past the last. */
  count: number;
}

export interface StreamOptions {
  view: View;
  /** Without it the stream starts now. */
  replay?: Replay;
  /** The time to each event is what is measured, so the reader may not wait for several to gather. */
  urgent?: boolean;
}

export interface Stream {
  readonly events: EventCounter;
  /** Resolves once the stream is open. It is then read until its scope closes. */
  start(): Promise<void>;
}

export interface Tail {
  command: string;
  args: string[];
  env: Record<string, string>;
  /** How the lines that are this table's events begin. */
  eventPrefix: string;
}
