import type { Client, Connection, Submittable } from 'pg';

/** SQL, with its parameters as text or in binary form, or with the rows of a COPY. */
export interface Statement {
  readonly text: string;
  readonly values?: (string | Buffer | null)[];
  readonly copyData?: readonly Buffer[];
}

export interface Result {
  /** The columns of each row, as text. */
  readonly rows: string[][];
  /** How many rows the statement changed or returned. */
  readonly count: number;
}

/** What `pg` has for COPY, and leaves out of its types. */
interface CopyConnection extends Connection {
  endCopyFrom(): void;
}

const COPY_DATA = 'd'.charCodeAt(0);
/** The server reads a whole message before it stores a row of it, and a short one stays in its processor's cache. */
const COPY_MESSAGE_BYTES_MAX = 64 * 1024;

/** The method that `pg` has for this copies the data into a new buffer, which costs as much as sending it. */
function sendCopyData({ stream }: Connection, data: Buffer): void {
  for (let at = 0; at < data.length; at += COPY_MESSAGE_BYTES_MAX) {
    const piece = data.subarray(at, at + COPY_MESSAGE_BYTES_MAX);
    const header = Buffer.of(COPY_DATA, 0, 0, 0, 0);
    header.writeInt32BE(4 + piece.length, 1);
    stream.write(header);
    stream.write(piece);
  }
}

/**
 * Statements that are sent together, in one round trip. After an error the server skips the rest of them. The methods
 * are those that `pg` calls on a query.
 */
class Pipeline implements Submittable {
  #rows: string[][] = [];
  #last: Result = { rows: [], count: 0 };

  constructor(
    private readonly statements: readonly Statement[],
    private readonly resolve: (last: Result) => void,
    readonly handleError: (error: Error) => void,
  ) {}

  submit(connection: Connection): void {
    connection.stream.cork();
    for (const { text, values = [], copyData } of this.statements) {
      connection.parse({ name: '', text, types: [] }, true);
      connection.bind({ values }, true);
      connection.execute({}, true);
      if (!copyData) continue;
      for (const chunk of copyData) sendCopyData(connection, chunk);
      (connection as CopyConnection).endCopyFrom();
    }
    connection.sync();
    connection.stream.uncork();
  }

  handleCopyInResponse(): void {}

  handleDataRow({ fields }: { fields: string[] }): void {
    this.#rows.push(fields);
  }

  handleCommandComplete({ text }: { text: string }): void {
    this.#last = { rows: this.#rows, count: Number(/\d+$/.exec(text)?.[0] ?? 0) };
    this.#rows = [];
  }

  handleReadyForQuery(): void {
    this.resolve(this.#last);
  }
}

/** A transaction whose statements wait until an answer is needed, so that most batches take one round trip. */
export class Transaction {
  readonly #waiting: Statement[] = [{ text: 'BEGIN' }];

  constructor(private readonly client: Client) {}

  add(statement: Statement): void {
    this.#waiting.push(statement);
  }

  /** Runs the statements that wait, and then this one. */
  run(statement: Statement): Promise<Result> {
    const statements = [...this.#waiting.splice(0), statement];
    return new Promise((resolve, reject) => {
      this.client.query(new Pipeline(statements, resolve, reject));
    });
  }
}
