import type { ChangeStream, ChangeStreamOptions, Db, Document } from 'mongodb';
import { type ChangeEvent, type Evidence, type Reading, tokenOf } from './checker/evidence.js';
import type { Node } from './cluster.js';
import type { Random } from './random.js';

/** How soon a reader with nothing to read notices that it should stop. */
const AWAIT_MS = 200;
const RESUMED_EVENTS_MAX = 300;
const RESUMED_BATCH_MAX = 100;

const tokenText = (stream: ChangeStream<Document, ChangeEvent>): string =>
  (stream.resumeToken as { _data: string })._data;

/** A token from before whatever is written to the database next. */
export async function findOrigin(database: Db): Promise<string> {
  const stream = database.watch<Document, ChangeEvent>([], { maxAwaitTimeMS: 1 });
  try {
    await stream.tryNext();
    return tokenText(stream);
  } finally {
    await stream.close();
  }
}

/** The streams that are read on one node. */
export class Reader {
  /** The stream that is read from the origin to the end. */
  readonly #whole: Reading;

  constructor(
    readonly node: Node,
    private readonly database: string,
    private readonly evidence: Evidence,
    private readonly random: Random,
  ) {
    this.#whole = evidence.open(node.id, evidence.origin);
  }

  get hasReadToEnd(): boolean {
    return this.evidence.isReadToEnd(this.#whole);
  }

  /** Carries the whole stream on from where it got to. */
  follow(signal: AbortSignal): Promise<void> {
    return this.#read(this.#whole, { resumeAfter: { _data: this.#whole.through } }, () => signal.aborted);
  }

  /** Reads a stretch after a random token, which any node may have given out. False if there is none yet. */
  async resume(): Promise<boolean> {
    const { evidence, random } = this;
    const event = random.pick(evidence.events);
    if (!event) return false;
    const reading = random.chance(0.2)
      ? evidence.open(
          this.node.id,
          random.pick(evidence.readings.filter(({ collection }) => !collection))?.through ?? evidence.origin,
        )
      : evidence.open(this.node.id, tokenOf(event), random.chance(0.5) ? event.ns.coll : undefined);
    const options = {
      [random.pick(['resumeAfter', 'startAfter'])]: { _data: reading.after },
      batchSize: random.between(1, RESUMED_BATCH_MAX),
    };
    const wanted = random.between(1, RESUMED_EVENTS_MAX);
    await this.#read(reading, options, (isIdle) => isIdle || reading.events.length >= wanted);
    return true;
  }

  async #read(reading: Reading, options: ChangeStreamOptions, isDone: (isIdle: boolean) => boolean): Promise<void> {
    const database = this.node.client.db(this.database);
    const source: Pick<Db, 'watch'> = reading.collection ? database.collection(reading.collection) : database;
    const stream = source.watch<Document, ChangeEvent>([], { ...options, maxAwaitTimeMS: AWAIT_MS });
    try {
      let event: ChangeEvent | null;
      do {
        event = await stream.tryNext();
        if (event) this.evidence.deliver(reading, event);
        this.evidence.pass(reading, tokenText(stream));
      } while (!isDone(event === null));
    } finally {
      await stream.close();
    }
  }
}
