import type { Session } from './session.js';
import type { Statement } from './transaction.js';

/** A COPY of rows that the table should not have yet. */
export interface Insertion {
  readonly table: string;
  readonly statement: Statement;
}

/** The batch before may need a row that this transaction has locked, and the server cannot see that deadlock. */
const GIVE_WAY = { text: "SET LOCAL idle_in_transaction_session_timeout = '2s'" };

/** Finds the tables in which the order of inserts could show: through a trigger, a foreign key or a column's default. */
const ORDER_SENSITIVE = `
  SELECT FROM pg_class WHERE oid IN (SELECT json_array_elements_text($1)::regclass)
  AND (relhastriggers OR relkind <> 'r' OR relnatts > 2)`;

/**
 * Copies a batch of inserts in on a second connection, while the batch before it is still being written. Parsing `jsonb`
 * takes most of a backlog's time, and a connection has only one processor for it.
 *
 * Nothing shows until the batch's turn comes, and it then moves the position and commits as any other does. So batches
 * still arrive in order and exactly once. If anything goes wrong, the batch is simply sent in the usual way.
 */
export class EarlyCopy {
  readonly #hasCommitted: Promise<boolean>;
  #decide: (move: Statement | undefined) => void = () => {};

  constructor(session: Session, insertions: readonly Insertion[]) {
    const decision = new Promise<Statement | undefined>((resolve) => {
      this.#decide = resolve;
    });
    const committing = session.transact(async (transaction) => {
      transaction.add(GIVE_WAY);
      for (const { statement } of insertions) transaction.add(statement);
      const tables = JSON.stringify(insertions.map(({ table }) => table));
      const { count } = await transaction.run({ text: ORDER_SENSITIVE, values: [tables] });
      const move = count === 0 && (await decision);
      if (!move) throw new Error('The early copy is not wanted.');
      transaction.add(move);
    });
    this.#hasCommitted = committing.then(
      () => true,
      () => false,
    );
  }

  /** Commits together with the statement that moves the position. Resolves with whether that is known to have worked. */
  commit(move: Statement): Promise<boolean> {
    this.#decide(move);
    return this.#hasCommitted;
  }

  async abandon(): Promise<void> {
    this.#decide(undefined);
    await this.#hasCommitted;
  }
}
