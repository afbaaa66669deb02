import { type Document, Long, UUID } from 'bson';
import type { Evidence, Intent, Outcome, Write } from '../../../src/cli/verify/checker/evidence.js';
import type { Random } from '../../../src/cli/verify/random.js';
import type { Host } from '../world/host.js';
import type { World } from '../world/world.js';
import { hasLabel, isOutage, send, succeeded } from './link.js';

const TRIES = 3;
const DUPLICATE_KEY = 11000;
/** A drop cut a write to many documents short. */
const QUERY_PLAN_KILLED = 175;

/** Runs a statement of a transaction. Undefined if that aborted it. */
export type Statement = (command: Document) => Promise<Document | undefined>;

/** A driver's session: numbers its writes, retries them through any node, and notes each in the evidence. */
export class Session {
  #lsid: Document = {};
  #txnNumber = 0;
  #nextHost: Host | undefined;

  constructor(
    private readonly world: World,
    private readonly evidence: Evidence,
    private readonly random: Random,
  ) {
    this.#renew();
  }

  /** Another session, whose writes go first to the same node as this one's next. */
  rival(): Session {
    const rival = new Session(this.world, this.evidence, this.random.fork());
    rival.#nextHost = this.#nextHost ??= this.random.pick(this.world.hosts);
    return rival;
  }

  /** @param build Is given the stamp for the documents. */
  async write(intent: Intent, build: (by: number) => Document, isRetryable = this.random.chance(0.8)): Promise<Write> {
    const write = this.evidence.begin(intent);
    const command = { ...build(write.id), ...(isRetryable && this.#nextId()) };
    const host = this.#nextHost;
    this.#nextHost = undefined;
    const reply = await this.#retry(command, isRetryable ? TRIES : 1, host);
    this.evidence.end(write, outcomeOf(reply));
    return write;
  }

  /** @param body Returns whether it changed every target. */
  async transact(targets: string[], body: (run: Statement, by: number) => Promise<boolean>): Promise<void> {
    const write = this.evidence.begin({ isTransaction: true, targets });
    const host = this.random.pick(this.world.hosts);
    const id = { ...this.#nextId(), autocommit: false };
    let startTransaction: true | undefined = true;
    const run: Statement = async (command) => {
      const reply = await send(this.world, host, { ...command, ...id, startTransaction });
      startTransaction = undefined;
      return !hasLabel(reply, 'TransientTransactionError') && succeeded(reply) && !reply.writeErrors
        ? reply
        : undefined;
    };
    if (!(await body(run, write.id)) || this.random.chance(0.05)) {
      this.evidence.end(write, { is: 'refused' });
      await send(this.world, host, { abortTransaction: 1, ...id, $db: 'admin' });
      return;
    }
    const reply = await this.#retry({ commitTransaction: 1, ...id, $db: 'admin' }, TRIES, host);
    if (hasLabel(reply, 'TransientTransactionError')) this.evidence.end(write, { is: 'refused' });
    else if (succeeded(reply)) {
      this.evidence.end(write, { is: 'acknowledged', changed: targets.length });
      this.world.note('transaction');
    }
  }

  async #retry(command: Document, tries: number, first = this.random.pick(this.world.hosts)): Promise<Document> {
    let reply = await send(this.world, first, command);
    for (let tried = 1; tried < tries && isOutage(reply); tried++) {
      this.world.note('retry');
      reply = await send(this.world, this.random.pick(this.world.hosts), command);
    }
    // Drivers put a session aside after a network error, unless the application holds it.
    if (isOutage(reply) && this.random.chance(0.5)) this.#renew();
    return reply;
  }

  #nextId(): Document {
    return { lsid: this.#lsid, txnNumber: Long.fromNumber(++this.#txnNumber) };
  }

  #renew(): void {
    this.#lsid = { id: new UUID(Uint8Array.from({ length: 16 }, () => this.random.between(0, 255))) };
  }
}

function outcomeOf(reply: Document): Outcome {
  if (!succeeded(reply, 'DuplicateKey')) return { is: isOutage(reply) ? 'unknown' : 'refused' };
  const errors = reply.writeErrors ?? reply.cursor?.firstBatch.filter(({ ok }: Document) => !ok);
  const stray = errors?.find(({ code }: Document) => code !== DUPLICATE_KEY && code !== QUERY_PLAN_KILLED);
  if (stray) throw new Error(`a client got an unexpected write error: ${stray.errmsg}`);
  if (reply.lastErrorObject) {
    return { is: 'acknowledged', changed: reply.lastErrorObject.n, returned: reply.value ?? undefined };
  }
  if (reply.cursor) return { is: 'acknowledged', changed: reply.nInserted + reply.nModified };
  const changed = 'nModified' in reply ? reply.nModified + (reply.upserted?.length ?? 0) : reply.n;
  return { is: 'acknowledged', changed };
}
