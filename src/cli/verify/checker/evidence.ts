/** A document of a workload. These fields are how the checker ties an event to the write that caused it. */
export interface Stamped {
  readonly _id: number;
  /** The id of the write that last changed it. */
  readonly by: number;
  /** Each change adds one, which makes every document a counter. */
  readonly version: number;
  /** Updates only move it between documents, in transactions. */
  readonly balance?: number;
}

/** A change event as a driver decodes it. */
export interface ChangeEvent {
  readonly _id: { readonly _data: string };
  readonly operationType: string;
  readonly clusterTime: { readonly t: number; readonly i: number };
  readonly ns: { readonly coll: string };
  readonly documentKey?: { readonly _id: number };
  readonly fullDocument?: Stamped;
  readonly updateDescription?: { readonly updatedFields: object; readonly removedFields: readonly string[] };
  readonly lsid?: unknown;
  readonly txnNumber?: unknown;
}

/** Names one document: `collection/_id`. */
export type Target = string;

export const targetOf = (collection: string, id: number): Target => `${collection}/${id}`;

export const tokenOf = (event: ChangeEvent): string => event._id._data;

export interface Intent {
  readonly isTransaction?: boolean;
  /** The documents that it may change, if its filter names them. */
  readonly targets?: readonly Target[];
  /** A delete leaves no stamp, so no two writes may try to delete one document. */
  readonly deletes?: Target;
}

/** A write of unknown outcome may have happened or not, even after its client gave up, but at most once. */
export type Outcome =
  | { readonly is: 'unknown' | 'refused' }
  | {
      readonly is: 'acknowledged';
      /** How many documents the reply says were changed. */
      readonly changed: number;
      /** The new document, if the reply held it. */
      readonly returned?: Stamped;
    };

export interface Write extends Intent {
  readonly id: number;
  readonly startedAt: number;
  endedAt: number;
  outcome: Outcome;
}

/** A read of one snapshot of a collection. */
export interface Read {
  readonly startedAt: number;
  readonly node: string;
  readonly collection: string;
  /** Whether it asked for every document. */
  readonly isWhole: boolean;
  readonly documents: readonly Stamped[];
}

/** What one stream delivered, over however many cursors. */
export interface Reading {
  readonly node: string;
  /** None for a stream on the whole database. */
  readonly collection: string | undefined;
  /** The token that it started after. */
  readonly after: string;
  /** The furthest token that it was given, with an event or with a batch. */
  through: string;
  readonly events: ChangeEvent[];
  /** The places of those that came when it had already been given their token or a later one. */
  readonly late: Set<number>;
}

/** What clients did and saw in one database that started empty. Moments are a count, so no clock is trusted. */
export class Evidence {
  readonly writes: Write[] = [];
  readonly reads: Read[] = [];
  readonly readings: Reading[] = [];
  /** Each distinct event, in the order first seen. */
  readonly events: ChangeEvent[] = [];
  /** An insert made after everything else. A stream that has delivered it has been read to the end. */
  last: Write | undefined;
  readonly #eventsByText = new Map<string, ChangeEvent>();
  readonly #eventsByAuthor = new Map<number, ChangeEvent>();
  #moment = 0;

  /** @param origin A resume token from before the first write. */
  constructor(readonly origin: string) {}

  now(): number {
    return ++this.#moment;
  }

  /** To be called before the write is sent. */
  begin(intent: Intent): Write {
    const write: Write = {
      ...intent,
      id: this.writes.length,
      startedAt: this.now(),
      endedAt: Number.POSITIVE_INFINITY,
      outcome: { is: 'unknown' },
    };
    this.writes.push(write);
    return write;
  }

  end(write: Write, outcome: Outcome): void {
    write.endedAt = this.now();
    write.outcome = outcome;
  }

  open(node: string, after: string, collection?: string): Reading {
    const reading: Reading = { node, collection, after, through: after, events: [], late: new Set() };
    this.readings.push(reading);
    return reading;
  }

  /** Equal events become one object, so they are stored once and compared by identity. */
  deliver(reading: Reading, event: ChangeEvent): void {
    const text = JSON.stringify(event);
    const known = this.#eventsByText.get(text);
    if (!known) {
      this.#eventsByText.set(text, event);
      this.events.push(event);
      if (event.fullDocument) this.#eventsByAuthor.set(event.fullDocument.by, event);
    }
    if (tokenOf(event) <= reading.through) reading.late.add(reading.events.length);
    reading.events.push(known ?? event);
    this.pass(reading, tokenOf(event));
  }

  /** Notes that the stream claims to have delivered everything up to the token. */
  pass(reading: Reading, token: string): void {
    if (token > reading.through) reading.through = token;
  }

  /** The event of the last write, once any stream has delivered it. */
  get lastEvent(): ChangeEvent | undefined {
    return this.last && this.#eventsByAuthor.get(this.last.id);
  }

  isReadToEnd({ after, collection, through }: Reading): boolean {
    const { lastEvent } = this;
    return after === this.origin && !collection && lastEvent !== undefined && through >= tokenOf(lastEvent);
  }
}
