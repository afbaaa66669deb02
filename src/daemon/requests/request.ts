import type { Doc, Fields } from '../../engine/base/bson/document.js';
import { FieldReader } from '../../engine/base/bson/fields.js';
import type { Value } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import { checkDatabaseName, type Namespace, parseNamespace, toNamespace } from '../../engine/base/namespace.js';
import type { Origin } from '../../engine/base/origin.js';
import type { ClusterTime } from '../../engine/base/time/cluster-time.js';
import { Operation } from '../../engine/base/time/operation.js';
import type { UpkeepCore } from '../../engine/cluster/core.js';
import type { Engine } from '../../engine/engine.js';
import type { Transaction } from '../../engine/execution/transactions/transaction.js';
import type { WriteResult } from '../../engine/execution/writes/request.js';
import type { Need } from '../../engine/storage/access/actions.js';
import { Grants } from '../../engine/storage/access/grants.js';
import type { WriteId } from '../../engine/storage/journal/record.js';
import type { Privileges } from '../access/privileges.js';
import type { Connection } from '../wire/connection.js';
import { parseReadConcern, parseWriteConcern, type ReadConcern, type WriteConcern } from './concerns.js';
import type { Gateway } from './gateway.js';
import type { Activity } from './labels.js';
import { userOf } from './origins.js';
import { Repeated } from './repeated.js';
import { sessionOf } from './sessions.js';
import { checkApiVersion } from './stable-api.js';

export interface WireCommand {
  /** What its client must hold: see `Privileges` for how to declare it. */
  readonly privileges: Privileges<Request>;
  /** Reads its own fields, calls `request.fields.finish()` and only then acts. Returns the reply without `ok`. */
  run(request: Request): Fields | Promise<Fields>;
  /** Its fields may hold a password or a proof of one, and must be neither shown nor logged. */
  readonly holdsSecrets?: true;
  readonly adminOnly?: true;
  /** Whether it can read at a named time, outside a transaction. */
  readonly readsSnapshots?: true;
  /** What it may be besides a command of its own: a retryable write, part of a transaction, or the end of one. */
  readonly role?: 'write' | 'statement' | 'transactionEnd' | 'monitoring';
}

const NO_NEEDS: readonly Need[] = [];
const READ_CONCERNS = new Repeated(parseReadConcern);
const WRITE_CONCERNS = new Repeated(parseWriteConcern);

/** The last collection that was named. Using the same string again spares checking, joining and hashing it. */
let named: { readonly database: string; readonly name: string; readonly namespace: Namespace } | undefined;

/** One command, with the fields that all commands share already read. */
export class Request {
  readonly fields: FieldReader;
  /** The value of the first field, which names the command. */
  readonly argument: Value | undefined;
  readonly database: string;
  readonly engine: Engine;
  readonly core: UpkeepCore;
  readonly session: string | undefined;
  /** Of a retryable write or a transaction. */
  readonly id: WriteId | undefined;
  readonly isInTransaction: boolean;
  readonly startsTransaction: boolean;
  readonly readConcern: ReadConcern | undefined;
  readonly writeConcern: WriteConcern | undefined;
  readonly maxTimeMs: number | undefined;
  /** Its read preference allows an answer that misses the latest writes. */
  readonly mayLag: boolean;
  readonly operation: Operation;

  /** What it was found to need, and the version of the accounts that last allowed it. */
  needs = NO_NEEDS;
  checkedVersion = 0;
  transaction: Transaction | undefined;
  activity: Activity = 'other';
  /** Set by a command whose effect has a time of its own. */
  operationTime: ClusterTime | undefined;
  replyBytes = 0;
  /** About what the command holds once it is compiled. */
  footprintBytes = 0;
  /** What a cursor that it opens will keep alive. */
  queries: { readonly heldBytes: number } | undefined;
  sequel: Doc | undefined;
  #origin: Origin | undefined;

  // What it did, for the statistics and the log of slow operations.
  /** The collection that it works on, once that is known. */
  subject: Namespace | undefined;
  returnedCount: number | undefined;
  written: WriteResult | undefined;
  /** Of a `getMore`: the query that it goes on with, and how many documents that had examined before. */
  continued:
    | { readonly operation: Operation; readonly examinedCount: number; readonly shape: string | undefined }
    | undefined;
  /** Whether it is a `getMore` that waits until there is something new. */
  awaitsChanges = false;

  constructor(
    readonly name: string,
    readonly definition: WireCommand,
    readonly command: Doc,
    readonly gateway: Gateway,
    readonly connection: Connection,
  ) {
    const fields = new FieldReader(command, name);
    this.fields = fields;
    this.engine = gateway.options.engine;
    this.core = this.engine.core;
    this.argument = fields.value(name);
    this.database = fields.string('$db') ?? fields.missing('$db');
    if (this.database !== named?.database && this.database !== '$external') checkDatabaseName(this.database);

    const lsid = fields.document('lsid');
    const txnNumber = fields.count('txnNumber');
    if (txnNumber === Number.MAX_SAFE_INTEGER) {
      throw new CommandError('BadValue', `txnNumber must be below ${txnNumber}`);
    }
    const autocommit = fields.flag('autocommit');
    this.session = lsid && sessionOf(lsid, connection);
    this.id = this.session && txnNumber !== undefined ? { session: this.session, txnNumber } : undefined;
    this.isInTransaction = autocommit === false;
    this.startsTransaction = fields.flag('startTransaction') ?? false;
    if (
      autocommit ||
      (this.startsTransaction && !this.isInTransaction) ||
      (!this.id && (this.isInTransaction || txnNumber !== undefined))
    ) {
      throw new CommandError(
        'InvalidOptions',
        'startTransaction needs autocommit: false, which needs txnNumber, which needs lsid',
      );
    }

    const readConcern = fields.document('readConcern');
    const writeConcern = fields.document('writeConcern');
    this.readConcern = readConcern && READ_CONCERNS.read(readConcern);
    this.writeConcern = writeConcern && WRITE_CONCERNS.read(writeConcern);
    this.maxTimeMs = fields.count('maxTimeMS');
    this.operation = new Operation(this.core.scheduler, this.maxTimeMs);
    const mode = fields.document('$readPreference')?.get('mode');
    this.mayLag = mode === 'secondary' || mode === 'nearest';
    checkApiVersion(name, command, fields);
    fields.accept('$clusterTime', 'comment', 'recoveryToken');
  }

  /** What its client may do, for a command that shows each user something else. */
  get grants(): Grants {
    return this.gateway.guard.grantsOf(this.connection) ?? new Grants([]);
  }

  /** Of the commits that it makes. A transaction's all make one, so its statements are not named. */
  get origin(): Origin {
    const { connection, command, name, isInTransaction } = this;
    if (!this.#origin) {
      const { user, userDb } = userOf(connection);
      const author = { user, userDb, appName: connection.appName, comment: command.get('comment') };
      this.#origin = this.core.origins.next(isInTransaction ? 'commitTransaction' : name, author);
    }
    return this.#origin;
  }

  /** The collection that the command's first field names. */
  get namespace(): Namespace {
    if (this.subject) return this.subject;
    const { database } = this;
    const name = this.#name;
    if (named?.name !== name || named.database !== database) {
      named = { database, name, namespace: toNamespace(database, name) };
    }
    this.subject = named.namespace;
    return this.subject;
  }

  /** For the commands on `admin` whose first field is `database.collection`. */
  get fullNamespace(): Namespace {
    return parseNamespace(this.#name);
  }

  get #name(): string {
    if (typeof this.argument === 'string') return this.argument;
    throw new CommandError('InvalidNamespace', `The collection name given to ${this.name} must be a string`);
  }
}
