import { randomBytes } from 'node:crypto';
import { type Document, MongoClient, type MongoClientOptions } from 'mongodb';
import { EventCounter } from '../harness/event-counter.js';
import { BUILD, scratchDirectory } from '../harness/programs.js';
import { Scope } from '../harness/scope.js';
import { MongoConnection, type MongoEndpoint } from '../protocols/mongo-connection.js';
import { keyValue } from './keys.js';
import { createMongoClient, DURABLE, type Namespace } from './mongo-client.js';
import { MongoCursor } from './mongo-cursor.js';
import { discoverEndpoints } from './mongo-discovery.js';
import { MongoStream } from './mongo-stream.js';
import { cycle } from './orders.js';
import { type Shape, USUAL_SHAPE } from './shapes.js';
import {
  type BasicClient,
  type Client,
  NoEquivalent,
  type Replay,
  type Store,
  type Stream,
  type StreamOptions,
  type Table,
  type TableOptions,
  type Tail,
} from './store.js';

/** Tesela, MongoDB or anything else behind a MongoDB URI. All its tables are in one scratch database. */
export class MongoStore implements Store {
  readonly suitsManyStreams = true;
  readonly #db = `tesela_bench_${randomBytes(4).toString('hex')}`;
  #tables = 0;

  private constructor(
    readonly uri: string,
    readonly endpoints: MongoEndpoint[],
  ) {}

  static async open(scope: Scope, uri: string): Promise<MongoStore> {
    const store = new MongoStore(uri, await discoverEndpoints(uri));
    scope.defer(() => store.command({ dropDatabase: 1 }));
    return store;
  }

  /** For what is not timed. Each call has a connection of its own, so it outlives a restart of the server. */
  async command(body: Document, db = this.#db): Promise<Document> {
    return new Scope().within(async (scope) => {
      const connection = await MongoConnection.open(scope, cycle(this.endpoints, 0));
      return connection.command({ ...body, $db: db });
    });
  }

  /** The server's name and version. */
  async describe(): Promise<string> {
    const { tesela, version } = await this.command({ buildInfo: 1 }, 'admin');
    return tesela ? `Tesela ${tesela.version}` : `MongoDB ${version}`;
  }

  async createTable(scope: Scope, { shape = USUAL_SHAPE, images }: TableOptions = {}): Promise<MongoTable> {
    const collection = `orders_${++this.#tables}`;
    const changeStreamPreAndPostImages = images ? { enabled: true } : undefined;
    await this.command({ create: collection, changeStreamPreAndPostImages, writeConcern: DURABLE });
    scope.defer(() => this.command({ drop: collection }));
    return new MongoTable(this, { db: this.#db, collection }, shape, this.endpoints);
  }
}

export class MongoTable implements Table {
  #connections = 0;

  constructor(
    private readonly store: MongoStore,
    readonly namespace: Namespace,
    readonly shape: Shape,
    private readonly endpoints: MongoEndpoint[],
  ) {}

  get name(): string {
    return `${this.namespace.db}.${this.namespace.collection}`;
  }

  get credentials() {
    const { credentials } = cycle(this.endpoints, 0);
    return credentials && { username: credentials.username, password: credentials.password };
  }

  /** The same collection, with every bare connection going to one node. */
  through(address: string): MongoTable {
    const endpoints = this.endpoints.filter(({ host, port }) => `${host}:${port}` === address);
    return new MongoTable(this.store, this.namespace, this.shape, endpoints);
  }

  async connect(scope: Scope): Promise<Client> {
    return createMongoClient(await MongoConnection.open(scope, this.#nextEndpoint()), this.namespace, this.shape);
  }

  indexCustomers(): Promise<unknown> {
    const indexes = [{ key: { customerId: 1 }, name: 'customerId' }];
    return this.store.command({ createIndexes: this.namespace.collection, indexes, writeConcern: DURABLE });
  }

  /** MongoDB's protocol has none. */
  async settle(): Promise<void> {}

  async connectDriver(scope: Scope, connections: number): Promise<BasicClient> {
    const collection = await this.#throughDriver(scope, { maxPoolSize: connections });
    const { key, bodies } = this.shape;
    return {
      insert: (id) => collection.insertOne({ _id: keyValue(key, id), ...cycle(bodies, id) }),
      async read(id) {
        if (!(await collection.findOne({ _id: keyValue(key, id) }))) throw new Error(`document ${id} is missing`);
      },
    };
  }

  async bookmark(scope: Scope): Promise<string> {
    const stream = (await this.#throughDriver(scope)).watch([], { maxAwaitTimeMS: 1 });
    await stream.tryNext();
    const { _data } = stream.resumeToken as { _data: string };
    await stream.close();
    return _data;
  }

  async prepareStream(scope: Scope, options: StreamOptions): Promise<MongoStream> {
    return new MongoStream((await this.prepareCursor(scope)).cursor, options);
  }

  /** A cursor on a connection of its own, which is killed with the scope. */
  async prepareCursor(scope: Scope): Promise<{ cursor: MongoCursor; connection: MongoConnection }> {
    const endpoint = this.#nextEndpoint();
    const connection = await MongoConnection.open(scope, endpoint);
    const cursor = new MongoCursor(connection, this.namespace);
    const kill = async (brief: Scope) =>
      MongoCursor.kill(await MongoConnection.open(brief, endpoint), this.namespace, [cursor]);
    scope.defer(() => new Scope().within(kill));
    return { cursor, connection };
  }

  async prepareDriverStream(scope: Scope, { after, count }: Replay): Promise<Stream> {
    const collection = await this.#throughDriver(scope);
    const events = new EventCounter();
    const start = async () => {
      const stream = collection.watch([], { resumeAfter: { _data: after } });
      scope.defer(() => stream.close());
      while (events.count < count) {
        const { operationType } = await stream.next();
        if (operationType !== 'insert') throw new Error(`expected an insert, received ${operationType}`);
        events.add(1);
      }
    };
    return { events, start };
  }

  async prepareTail(scope: Scope, { after, count }: Replay): Promise<Tail> {
    if (!(await this.store.describe()).startsWith('Tesela')) throw new NoEquivalent('`tesela watch` reads only Tesela');
    return {
      command: process.execPath,
      args: [BUILD.executable, 'watch', this.name, `--resume-after=${after}`, `--limit=${count}`],
      // The position that it saves must not land among the user's own.
      env: { TESELA_URI: this.store.uri, XDG_DATA_HOME: scratchDirectory(scope) },
      eventPrefix: '{',
    };
  }

  /** Connections spread over the routers, as a driver's do. */
  #nextEndpoint(): MongoEndpoint {
    return cycle(this.endpoints, this.#connections++);
  }

  async #throughDriver(scope: Scope, options?: MongoClientOptions) {
    const client = new MongoClient(this.store.uri, { ...options, writeConcern: DURABLE });
    scope.defer(() => client.close());
    await client.connect();
    return client.db(this.namespace.db).collection<{ _id: ReturnType<typeof keyValue> }>(this.namespace.collection);
  }
}
