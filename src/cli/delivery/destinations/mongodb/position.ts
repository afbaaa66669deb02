import type { ClientSession, Collection, Document, MongoClient } from 'mongodb';
import { isToken, type Token } from '../../../events/token.js';
import { Failure } from '../../../failure.js';
import { STATE_DATABASE } from '../../../mirror/catalog.js';
import { Displaced } from '../../destination.js';

const FORMAT_VERSION = 1;

interface PositionDocument {
  _id: string;
  version: number;
  position: Token;
  /** The position of the last change of schema whose first half is done. */
  halfDone?: Token;
}

const DURABLE = { readPreference: 'primary', writeConcern: { w: 'majority' } } as const;

/** The position of one job, which the target keeps in `_tesela.positions`. */
export class StoredPosition {
  readonly #positions: Collection<PositionDocument>;
  /** What this process last read or wrote there. */
  #known: Token | undefined;

  constructor(
    private readonly client: MongoClient,
    private readonly job: string,
  ) {
    this.#positions = client.db(STATE_DATABASE).collection('positions', DURABLE);
  }

  /**
   * Reads the position, to write from it in this session's transactions. A writer that was killed has left its last
   * transaction open, which MongoDB would let hold the position for a minute, so that writer's session is ended first.
   */
  async open(session: ClientSession): Promise<Token | undefined> {
    await this.#read();
    const writers = this.client.db(STATE_DATABASE).collection<{ _id: string; session: Document }>('writers', DURABLE);
    const last = await writers.findOneAndUpdate({ _id: this.job }, { $set: { session: session.id } }, { upsert: true });
    if (last && !last.session.id.equals(session.id?.id)) {
      // Another user's session cannot be ended, and then the wait is only longer.
      await this.client
        .db('admin')
        .command({ killSessions: [last.session] })
        .catch(() => {});
    }
    this.#known = (await this.#read())?.position;
    return this.#known;
  }

  /** Whether the position is at `next` already, because an earlier try committed and its answer was lost. */
  async hasReached(next: Token): Promise<boolean> {
    return this.#judge((await this.#read())?.position, next);
  }

  /** Moves the position in a transaction. Returns false if it is there already, and the transaction must then end. */
  async move(next: Token, session: ClientSession): Promise<boolean> {
    const update = { $set: { version: FORMAT_VERSION, position: next } };
    const before = await this.#positions.findOneAndUpdate({ _id: this.job }, update, { upsert: true, session });
    return !this.#judge(before?.position, next);
  }

  /** The transaction that moved the position has committed. */
  confirm(position: Token): void {
    this.#known = position;
  }

  async once(next: Token, firstHalf: () => Promise<void>): Promise<void> {
    if ((await this.#read())?.halfDone === next) return;
    await firstHalf();
    await this.#positions.updateOne({ _id: this.job }, { $set: { halfDone: next } });
  }

  #judge(stored: Token | undefined, next: Token): boolean {
    if (stored === this.#known) return false;
    if (stored === next) return true;
    throw new Displaced(
      `The position of this watch in ${STATE_DATABASE}.positions of the destination was moved by something else.`,
      'Stop any other watch that delivers the same events there, and run this one again.',
    );
  }

  async #read(): Promise<PositionDocument | null> {
    const stored = await this.#positions.findOne({ _id: this.job });
    if (!stored || (stored.version === FORMAT_VERSION && isToken(stored.position))) return stored;
    const problem = stored.version > FORMAT_VERSION ? 'was stored by a newer release of Tesela' : 'is damaged';
    throw new Failure(
      'failed',
      `The position "${this.job}" in ${STATE_DATABASE}.positions of the destination ${problem}.`,
    );
  }
}
