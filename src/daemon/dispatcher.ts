import { Doc, type Field, type Fields } from '../engine/base/bson/document.js';
import { wholeNumber } from '../engine/base/bson/numbers.js';
import { Binary, Double, type Value } from '../engine/base/bson/value.js';
import { CommandError } from '../engine/base/errors.js';
import type { Reservation } from '../engine/base/structures/memory-pool.js';
import { type ClusterTime, toTimestamp } from '../engine/base/time/cluster-time.js';
import type { Transaction } from '../engine/execution/transactions/transaction.js';
import type { WriteId } from '../engine/storage/journal/record.js';
import { HANDSHAKE } from './access/privileges.js';
import { refusalOf } from './commands/refused.js';
import { COMMANDS } from './commands/table.js';
import { account } from './requests/accounting.js';
import { awaitReadable, meetWriteConcern, readTimeOf } from './requests/concerns.js';
import { type Fault, inflict } from './requests/fail-points.js';
import { footprintOf, PREPARED_FOOTPRINT_BYTES_MIN, prepareRequest, reserveFootprint } from './requests/footprint.js';
import type { Gateway } from './requests/gateway.js';
import { type Activity, labelsFor } from './requests/labels.js';
import { Request, type WireCommand } from './requests/request.js';
import type { Answer, Connection, Responder } from './wire/connection.js';

/** A double, because some connectors read it as one. */
const [OK, NOT_OK] = [new Double(1), new Double(0)];
/** Drivers pass cluster times around signed. Tesela trusts none that it is sent, so there is nothing to sign. */
const NO_SIGNATURE = Doc.from({ hash: new Binary(0, Buffer.alloc(20)), keyId: 0n }).detach();
/** Drivers expect one of a router. Any node can tell a transaction's fate from its id, so it holds nothing. */
const RECOVERY_TOKEN = Doc.EMPTY;
const PLAIN_REPLY_BYTES = 256;
/** A message may quote a client's input, and must leave the reply within its limit. */
const MESSAGE_LENGTH_MAX = 16_384;

/** Runs commands: finds each in the table, places it in its session, and shapes its reply or its error. */
export class Dispatcher implements Responder {
  #gossip = { time: -1, document: Doc.EMPTY };

  constructor(private readonly gateway: Gateway) {}

  async answer(document: Doc, connection: Connection): Promise<Answer> {
    const { gateway } = this;
    const name = document.fields[0]?.[0] ?? '';
    const command = COMMANDS.get(name);
    const weight = Number(command?.role !== 'monitoring');
    gateway.runningCount += weight;
    gateway.startedCount += weight;
    let request: Request | undefined;
    let fault: Fault | undefined;
    let footprint: Reservation | undefined;
    let errorName: string | undefined;
    /** A write may outlast its `wtimeout`, and stays among the running commands until it ends. */
    let work: Promise<Fields> | undefined;
    try {
      if (!command) throw refusalOf(name);
      request = new Request(name, command, document, gateway, connection);
      request.activity = activityOf(request, command);
      const objection = gateway.guard.objection(request, command.privileges);
      if (objection) await appeal(request, command, objection);
      if (weight) gateway.running.begin(request);
      if (request.session) gateway.cursors.refreshSession(request.session, request.operation.startedMs);
      fault = gateway.failPoints?.take(
        'failCommand',
        name,
        `${request.database}.${document.fields[0]?.[1]}`,
        connection,
      );
      if (fault) await inflict(fault, connection);
      checkPlacement(request, command);
      request.footprintBytes = footprintOf(document);
      footprint = reserveFootprint(request.footprintBytes);
      if (request.footprintBytes > PREPARED_FOOTPRINT_BYTES_MIN) await prepareRequest(request);
      if (request.activity === 'statement') join(request, await enterTransaction(request));
      const { writeConcern, engine, operation } = request;
      let running = command.run(request);
      if (writeConcern && (writeConcern.nodes > 1 || writeConcern.timeoutMs)) {
        work = Promise.resolve(running);
        running = meetWriteConcern(writeConcern, engine, operation, work);
      }
      const reply = await running;
      return this.#answer(
        fault?.writeConcernError ? withConcernError(reply, fault, request.activity) : reply,
        OK,
        request,
      );
    } catch (error) {
      await request?.transaction?.abort();
      const failure = this.#describe(error, request, fault);
      errorName = failure.codeName as string;
      return this.#answer(failure, NOT_OK, request);
    } finally {
      gateway.runningCount -= weight;
      footprint?.release();
      if (request && weight) account(request, errorName);
      if (work) void Promise.allSettled([work]).then(() => gateway.running.end(request as Request));
      else if (request) gateway.running.end(request);
    }
  }

  isStranger(connection: Connection): boolean {
    return this.gateway.guard.grantsOf(connection) === undefined;
  }

  refuse(error: unknown): Answer {
    return this.#answer(this.#describe(error, undefined, undefined), NOT_OK, undefined);
  }

  #describe(error: unknown, request: Request | undefined, fault: Fault | undefined): Fields {
    if (!(error instanceof CommandError)) {
      const outage = this.gateway.options.engine.core.haltOnFault(error);
      if (outage) return this.#describe(outage, request, fault);
      this.gateway.options.log.error({ err: error, command: request?.name }, 'a command failed unexpectedly');
      return this.#describe(new CommandError('InternalError', String(error)), request, fault);
    }
    const { message, code, codeName, details } = error;
    if (request?.definition.role !== 'monitoring') this.gateway.statistics.countError(codeName);
    const errorLabels = fault?.errorLabels ?? labelsFor(code, request?.activity ?? 'other');
    return { errmsg: message.slice(0, MESSAGE_LENGTH_MAX), code, codeName, ...(details as Fields), errorLabels };
  }

  #answer(reply: Fields, ok: Double, request: Request | undefined): Answer {
    const applied: ClusterTime = this.gateway.options.engine.core.replica.time;
    const time = request?.operationTime ?? applied;
    const gossip = this.#gossipAt(Math.max(time, applied));
    const fields = Doc.from(reply).fields as Field[];
    if (request?.isInTransaction) fields.push(['recoveryToken', RECOVERY_TOKEN]);
    fields.push(['ok', ok], ['$clusterTime', gossip], ['operationTime', toTimestamp(time)]);
    return {
      document: Doc.of(fields),
      bytes: PLAIN_REPLY_BYTES + (request?.replyBytes ?? 0),
      sequel: ok === OK ? request?.sequel : undefined,
    };
  }

  /** The replies to one record, and reads between two, all carry the same. */
  #gossipAt(time: ClusterTime): Doc {
    if (this.#gossip.time !== time) {
      const document = Doc.read(Doc.from({ clusterTime: toTimestamp(time), signature: NO_SIGNATURE }).toBytes());
      this.#gossip = { time, document };
    }
    return this.#gossip.document;
  }
}

/** The right may have been granted through another node a moment ago, so a user is refused only after a barrier. */
async function appeal(request: Request, { privileges }: WireCommand, objection: CommandError): Promise<void> {
  const { connection, core, gateway } = request;
  if (!connection.login) throw objection;
  await core.barrier();
  const lasting = gateway.guard.objection(request, privileges);
  if (lasting) throw lasting;
}

function activityOf({ isInTransaction, id, name }: Request, { role }: WireCommand): Activity {
  if (role === 'monitoring' && !isInTransaction && !id && /^(hello|ismaster)$/i.test(name)) return 'handshake';
  if (role === 'transactionEnd') return role;
  if (isInTransaction) return 'statement';
  return id ? 'retryableWrite' : 'other';
}

function checkPlacement(request: Request, { adminOnly, role, readsSnapshots, privileges }: WireCommand): void {
  const { name, activity } = request;
  if (adminOnly && request.database !== 'admin') {
    throw new CommandError('Unauthorized', `${name} may only be run against the admin database.`);
  }
  if (activity === 'statement' && role !== 'write' && role !== 'statement') {
    throw new CommandError(
      'OperationNotSupportedInTransaction',
      `Cannot run '${name}' in a multi-document transaction.`,
    );
  }
  if (activity === 'retryableWrite' && role !== 'write') {
    throw new CommandError(
      50768,
      `txnNumber may only be provided for transactions and retryable writes, and ${name} is neither`,
    );
  }
  if (request.readConcern?.level === 'snapshot' && !request.isInTransaction && !readsSnapshots) {
    throw new CommandError('InvalidOptions', `${name} does not support the read concern level 'snapshot'`);
  }
  if (activity === 'transactionEnd' && !request.isInTransaction) {
    throw new CommandError('InvalidOptions', `${name} must be run within a transaction`);
  }
  if (request.connection.isHealthProbe) {
    if (privileges === HANDSHAKE || name === 'teselaHealth') return;
    throw new CommandError('Unauthorized', `A health probe may only log in and run teselaHealth, and not ${name}`);
  }
  // A stream's cursor is gone in an outage, and it is on that error that drivers resume.
  if (role !== 'monitoring' && name !== 'getMore') request.core.checkServing();
}

async function enterTransaction(request: Request): Promise<Transaction> {
  const { engine, core, readConcern, startsTransaction, operation } = request;
  if (request.writeConcern) {
    throw new CommandError('InvalidOptions', 'writeConcern is not allowed within a multi-statement transaction');
  }
  if (readConcern && !startsTransaction) {
    throw new CommandError('InvalidOptions', 'Only the first command in a transaction may specify a readConcern');
  }
  if (readConcern?.level === 'available' || readConcern?.level === 'linearizable') {
    throw new CommandError(
      'InvalidOptions',
      "The readConcern level must be 'local', 'majority' or 'snapshot' in a transaction",
    );
  }
  const id = request.id as WriteId;
  if (!startsTransaction) return engine.transactions.get(id);
  await awaitReadable(core, readConcern, false, operation);
  const snapshot = readTimeOf(core, readConcern);
  request.gateway.guard.confirm(request);
  return engine.transactions.begin(id, snapshot);
}

function join(request: Request, transaction: Transaction): void {
  request.transaction = transaction.hearFrom(request.connection);
  const { origin } = transaction;
  const bringsComment = request.command.get('comment') !== undefined && origin?.get('comment') === undefined;
  if (!origin || bringsComment) transaction.origin = request.origin;
}

function withConcernError(reply: Fields, { writeConcernError, errorLabels }: Fault, activity: Activity): Fields {
  const code = wholeNumber(writeConcernError?.get('code')) ?? 0;
  const labels: readonly Value[] | undefined =
    errorLabels ?? labelsFor(code, activity)?.filter((label) => label === 'RetryableWriteError');
  return { ...reply, writeConcernError, errorLabels: labels?.length ? labels : undefined };
}
