import { join } from 'node:path';
import pg from 'pg';
import { EventCounter } from '../harness/event-counter.js';
import type { Scope } from '../harness/scope.js';
import { PostgresConnection, type PostgresEndpoint } from '../protocols/postgres-connection.js';
import { query } from '../protocols/postgres-messages.js';
import { keyBytes } from './keys.js';
import { cycle, RARE_STATUS } from './orders.js';
import { CUSTOMER, columnsOf, createPostgresClient, insertSql, readSql } from './postgres-client.js';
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
  type View,
} from './store.js';

const SENDER_STOP_MS = 10_000;

const WAL_DATA = 'w'.charCodeAt(0);
/** Past the kind of message, two log positions and a time. */
const CHANGE_OFFSET = 25;
const INSERT = 'I'.charCodeAt(0);
const UPDATE = 'U'.charCodeAt(0);
/** In an update, past the kind of change and the table's id, this marks a whole old row. */
const OLD_ROW = { offset: 5, mark: 'O'.charCodeAt(0) };

/** PostgreSQL with logical replication: a publication stands for a stream's pipeline, and a slot for a token. */
export class PostgresStore implements Store {
  readonly suitsManyStreams = false;
  #names = 0;

  constructor(
    readonly endpoint: PostgresEndpoint,
    readonly admin: pg.Pool,
    readonly programDirectory: string,
  ) {}

  async createTable(scope: Scope, { shape = USUAL_SHAPE, images }: TableOptions = {}): Promise<Table> {
    const name = `orders_${++this.#names}`;
    // A slot sees only the publications that are older than it is.
    await this.admin.query(`
      CREATE TABLE ${name} (${columnsOf(shape)});
      ALTER TABLE ${name} REPLICA IDENTITY ${images ? 'FULL' : 'DEFAULT'};
      CREATE PUBLICATION ${name}_whole FOR TABLE ${name};
      CREATE PUBLICATION ${name}_filtered FOR TABLE ${name} WHERE (status = '${RARE_STATUS}') WITH (publish = 'insert');
      CREATE PUBLICATION ${name}_projected FOR TABLE ${name} (id, status) WITH (publish = 'insert')`);
    scope.defer(() => this.admin.query(`DROP TABLE ${name}`));
    return new PostgresTable(this, name, shape);
  }

  /** A slot at the end of the log or, since reading consumes a slot, a copy of another. */
  async createSlot(scope: Scope, original?: string, plugin = 'pgoutput'): Promise<string> {
    const slot = `slot_${++this.#names}`;
    await (original
      ? this.admin.query('SELECT pg_copy_logical_replication_slot($1, $2, false, $3)', [original, slot, plugin])
      : this.admin.query('SELECT pg_create_logical_replication_slot($1, $2)', [slot, plugin]));
    scope.defer(async () => {
      // The slot stays in use until its sender has gone, which may be after its reader.
      const stopSender = 'SELECT pg_terminate_backend(active_pid, $2) FROM pg_replication_slots WHERE slot_name = $1';
      await this.admin.query(stopSender, [slot, SENDER_STOP_MS]);
      await this.admin.query('SELECT pg_drop_replication_slot($1)', [slot]);
    });
    return slot;
  }
}

export function createPool(scope: Scope, endpoint: PostgresEndpoint, connections: number): pg.Pool {
  const pool = new pg.Pool({ ...endpoint, max: connections });
  // An idle connection that breaks is replaced, and the next query reports a server that is really gone.
  pool.on('error', () => {});
  scope.defer(() => pool.end());
  return pool;
}

export class PostgresTable implements Table {
  constructor(
    private readonly store: PostgresStore,
    private readonly name: string,
    readonly shape: Shape,
  ) {}

  async connect(scope: Scope): Promise<Client> {
    return createPostgresClient(await PostgresConnection.open(scope, this.store.endpoint), this.name, this.shape);
  }

  indexCustomers(): Promise<unknown> {
    return this.store.admin.query(`CREATE INDEX ON ${this.name} (${CUSTOMER})`);
  }

  settle(): Promise<unknown> {
    return this.store.admin.query(`VACUUM ANALYZE ${this.name}`);
  }

  async connectDriver(scope: Scope, connections: number): Promise<BasicClient> {
    const pool = createPool(scope, this.store.endpoint, connections);
    const { key, bodies } = this.shape;
    const [insertText, readText] = [insertSql(this.name), readSql(this.name)];
    return {
      insert(id) {
        const { status, ...rest } = cycle(bodies, id);
        return pool.query({ name: 'insert', text: insertText, values: [keyBytes(key, id), status, rest] });
      },
      async read(id) {
        const { rowCount } = await pool.query({ name: 'read', text: readText, values: [keyBytes(key, id)] });
        if (rowCount !== 1) throw new Error(`row ${id} is missing`);
      },
    };
  }

  bookmark(scope: Scope): Promise<string> {
    return this.store.createSlot(scope);
  }

  async prepareStream(scope: Scope, { view, replay, urgent }: StreamOptions): Promise<Stream> {
    const slot = await this.store.createSlot(scope, replay?.after);
    const events = new EventCounter();
    const connection = await PostgresConnection.open(scope, this.store.endpoint, {
      gathers: !urgent,
      onData(bytes, start) {
        const change = start + CHANGE_OFFSET;
        if (bytes[start] !== WAL_DATA || (bytes[change] !== INSERT && bytes[change] !== UPDATE)) return;
        if (view.kind !== 'images' || bytes[change + OLD_ROW.offset] === OLD_ROW.mark) events.add(1);
        else events.fail(new Error('an update came without its old row'));
      },
      onFailure: (error) => events.fail(error),
    });
    const options = `proto_version '1', binary 'true', publication_names '${this.name}_${publicationFor(view)}'`;
    const request = query(`START_REPLICATION SLOT ${slot} LOGICAL 0/0 (${options})`);
    return { events, start: async () => void (await connection.send(request)) };
  }

  /** Has another server apply the changes after a bookmark to a table of its own, and gives that table's name. */
  async subscribe(scope: Scope, { admin }: PostgresStore, after: string): Promise<string> {
    const { host, port, user, password, database } = this.store.endpoint;
    const slot = await this.store.createSlot(scope, after);
    await admin.query(`CREATE TABLE ${this.name} (${columnsOf(this.shape)})`);
    await admin.query(`
      CREATE SUBSCRIPTION copy CONNECTION 'host=${host} port=${port} user=${user} password=${password} dbname=${database}'
      PUBLICATION ${this.name}_whole WITH (create_slot = false, slot_name = ${slot}, copy_data = false, binary = true)`);
    scope.defer(() => admin.query('ALTER SUBSCRIPTION copy DISABLE'));
    return this.name;
  }

  async prepareDriverStream(): Promise<Stream> {
    throw new NoEquivalent('its driver does not decode changes');
  }

  /** pgoutput is binary, so lines of text come from test_decoding, the other plugin that ships with PostgreSQL. */
  async prepareTail(scope: Scope, { after }: Replay): Promise<Tail> {
    const { host, port, user, password, database } = this.store.endpoint;
    const slot = await this.store.createSlot(scope, after, 'test_decoding');
    return {
      command: join(this.store.programDirectory, 'pg_recvlogical'),
      args: ['--start', '--no-loop', '--file=-', `--slot=${slot}`, `--dbname=${database}`],
      env: { PGHOST: host, PGPORT: String(port), PGUSER: user, PGPASSWORD: password },
      eventPrefix: `table public.${this.name}:`,
    };
  }
}

function publicationFor({ kind }: View): string {
  switch (kind) {
    // An update always carries the whole new row, and the table's replica identity decides about the old one.
    case 'plain':
    case 'lookup':
    case 'images':
      return 'whole';
    case 'filtered':
    case 'projected':
      return kind;
    case 'own':
      throw new Error('there is no publication for each customer or tenant');
  }
}
