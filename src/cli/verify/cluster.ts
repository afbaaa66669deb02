import { setTimeout as sleep } from 'node:timers/promises';
import {
  MongoBulkWriteError,
  type MongoClient,
  type MongoClientOptions,
  MongoError,
  MongoTopologyClosedError,
} from 'mongodb';
import { createClient } from '../client/connection.js';
import { isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';

/** How long an outage may last at a step that cannot be left out. */
export const PATIENCE_MS = 60_000;
const RETRY_DELAY_MS = 100;

/** A frozen node is given up on soon, so that its writes are retried elsewhere while it still holds them. */
const CLIENT_OPTIONS: MongoClientOptions = {
  appName: 'tesela verify',
  connectTimeoutMS: 2000,
  socketTimeoutMS: 2500,
  serverSelectionTimeoutMS: 2000,
  heartbeatFrequencyMS: 500,
  // Every node takes writes, however far away it is.
  localThresholdMS: 2000,
  // What is checked is the default guarantee, whatever the URI prefers.
  readPreference: 'primary',
  writeConcern: { w: 'majority' },
};

const RETRY_LABELS = [
  'TransientTransactionError',
  'RetryableWriteError',
  'ResumableChangeStreamError',
  'UnknownTransactionCommitResult',
];

/** Whether faults or contention explain the error. Any other ends the run. */
export const isTransient = (error: unknown): boolean =>
  isUnavailable(error) ||
  error instanceof MongoTopologyClosedError ||
  // `insertMany` wraps whatever went wrong.
  (error instanceof MongoBulkWriteError && isTransient(error.errorResponse)) ||
  serverCodeOf(error) === SERVER_CODE.CursorNotFound ||
  // The only replicas that answer have just restarted, or just arrived.
  serverCodeOf(error) === SERVER_CODE.SnapshotTooOld ||
  (error instanceof MongoError && RETRY_LABELS.some((label) => error.hasErrorLabel(label)));

/** Runs the step once. After a transient error it waits a moment and gives undefined. */
export async function attempt<T>(step: () => Promise<T>): Promise<T | undefined> {
  try {
    return await step();
  } catch (error) {
    if (!isTransient(error)) throw error;
    return sleep(RETRY_DELAY_MS, undefined);
  }
}

/** Runs the step until it succeeds, patience ends or the signal is given. */
export async function insist<T>(step: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (const deadlineMs = performance.now() + PATIENCE_MS; ; await sleep(RETRY_DELAY_MS)) {
    try {
      return await step();
    } catch (error) {
      if (!isTransient(error) || performance.now() > deadlineMs) throw error;
      signal?.throwIfAborted();
    }
  }
}

interface Member {
  readonly id: string;
  readonly address: string;
  readonly state: string;
}

export interface Node {
  readonly id: string;
  address: string;
  /** Talks to this node alone. It is replaced if the node comes back on another address. */
  client: MongoClient;
}

const membersOf = async (client: MongoClient): Promise<Member[]> =>
  (await client.db('admin').command({ teselaStatus: 1 })).nodes;

/** The URI with its credentials and options, and other hosts. */
const withHosts = (uri: string, addresses: readonly string[]): string =>
  uri.replace(/^[^:]+:\/\/([^/]*@)?[^/?]*/, (_, credentials = '') => `mongodb://${credentials}${addresses.join(',')}`);

/** Clients for the nodes that a cluster has now. */
export class Cluster {
  readonly #clients = new Map<MongoClient, Promise<unknown>>();
  #isClosed = false;

  private constructor(
    /** Spreads over all the nodes, and retries through another as an application's would. */
    readonly client: MongoClient,
    readonly nodes: readonly Node[],
    private readonly reach: (members: readonly Member[]) => Promise<MongoClient>,
  ) {
    for (const { client } of [this, ...nodes]) this.#keep(client);
  }

  static async discover(uri: string): Promise<Cluster> {
    const seed = await createClient(uri, CLIENT_OPTIONS);
    const members = await insist(() => seed.connect().then(membersOf)).finally(() => seed.close());
    // A lone node may be behind a tunnel, where only the given URI reaches it.
    const reach = (some: readonly Member[]) =>
      members.length === 1
        ? createClient(uri, CLIENT_OPTIONS)
        : createClient(
            withHosts(
              uri,
              some.map(({ address }) => address),
            ),
            { ...CLIENT_OPTIONS, directConnection: some.length === 1 },
          );
    const nodes = await Promise.all(members.map(async (member) => ({ ...member, client: await reach([member]) })));
    return new Cluster(await reach(members), nodes, reach);
  }

  async liveNodeIds(): Promise<string[]> {
    const members = await membersOf(this.client);
    for (const member of members) {
      const moved = this.nodes.find(({ id, address }) => id === member.id && address !== member.address);
      if (moved) Object.assign(moved, { address: member.address, client: this.#keep(await this.reach([member])) });
    }
    return members.filter(({ state }) => state === 'live').map(({ id }) => id);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#clients.values());
    await Promise.allSettled([...this.#clients.keys()].map((client) => client.close()));
  }

  #keep(client: MongoClient): MongoClient {
    this.#clients.set(client, Promise.allSettled([this.#connect(client)]));
    return client;
  }

  /** A client whose first connection fails stays closed until it is told to connect again. */
  async #connect(client: MongoClient): Promise<void> {
    while (!this.#isClosed && !(await attempt(() => client.connect())));
  }
}
