import { Type } from '../../../../engine/base/bson/value.js';
import { parseRaw } from '../../../ejson/parse.js';
import { asDocument, documentOf, fieldOf, fieldsOf, idOf, type RawValue } from '../../../ejson/raw.js';
import type { CollectionName } from '../../../input/namespace.js';
import type { Change } from '../copy/change.js';
import { afterUpdates, areAllInserts, type Outcome, outcomesOf } from '../copy/outcomes.js';
import type { LookUp } from '../copy/settings.js';
import { arrayOf, copyDataOfInserts, copyDataOfRows, type Row } from './binary.js';
import type { Insertion } from './early-copy.js';
import { tableOf } from './tables.js';
import type { Statement, Transaction } from './transaction.js';

/** Rows are read back about this much at a time, starting with a few to learn their size. */
const READ_BYTES = 4 * 1024 * 1024;
const FIRST_READ_ROWS = 16;

const EMPTY_BYTES = 5;

const idsOf = (rows: readonly { id: RawValue }[]): Buffer =>
  arrayOf(
    'text',
    rows.map(({ id }) => id),
  );

/** Whether an update only sets top-level fields, which the server can do by itself with `||`. */
function isFlat(description: RawValue): boolean {
  const isEmpty = (name: string) => (fieldOf(description, name)?.bytes.length ?? EMPTY_BYTES) === EMPTY_BYTES;
  const fields = fieldsOf(fieldOf(description, 'updatedFields'));
  return isEmpty('removedFields') && isEmpty('truncatedArrays') && !fields.some(({ name }) => name.includes('.'));
}

/** The fields that flat updates set. Of two with one name, `jsonb` keeps the later. */
function setBy(updates: readonly RawValue[]): RawValue {
  const sets = updates.map((update) => fieldOf(update, 'updatedFields') as RawValue);
  return sets.length === 1 ? (sets[0] as RawValue) : asDocument(documentOf(sets.flatMap(fieldsOf)));
}

function parseDocument(json: string | undefined): Buffer | undefined {
  try {
    const value = json === undefined ? undefined : parseRaw(json);
    return value?.type === Type.object ? value.bytes : undefined;
  } catch {
    // `jsonb` does not keep the escape that tells a field named like `$oid` from a wrapper. The source has the document.
    return undefined;
  }
}

/** The statements that bring one table's rows to where some events leave them. */
interface RowWrites {
  /** Set if the events only insert. */
  readonly insertion?: Insertion;
  /** @param mayHaveRows Whether the table may have rows that the events insert. COPY is faster, and fails on those. */
  write(transaction: Transaction, lookUp: LookUp, mayHaveRows: boolean): Promise<void>;
}

const copyInto = (table: string, copyData: readonly Buffer[]): Statement => ({
  text: `COPY ${table} (id, doc) FROM STDIN (FORMAT binary)`,
  copyData,
});

/** Encodes what it can at once. A run of inserts goes from the events' bytes into a COPY, with no object for each row. */
export function rowWritesOf(name: CollectionName, changes: readonly Change[]): RowWrites {
  const fold = () => new FoldedWrites(name, outcomesOf(changes));
  if (!areAllInserts(changes)) return fold();
  const table = tableOf(name);
  const statement = copyInto(table, copyDataOfInserts(changes));
  return {
    insertion: { table, statement },
    async write(transaction, lookUp, mayHaveRows) {
      if (mayHaveRows) await fold().write(transaction, lookUp, mayHaveRows);
      else transaction.add(statement);
    },
  };
}

/**
 * Writes each document once, however often it has changed.
 *
 * An update is applied to the table's own row. The source's present document may be from a later transaction, which
 * would then show in part, so it is used only where the table has no row that the update fits.
 */
class FoldedWrites implements RowWrites {
  readonly #table: string;
  readonly #inserted: Row[] = [];
  readonly #flat: Outcome[] = [];
  readonly #nested: Outcome[] = [];
  readonly #deletion: Statement | undefined;
  readonly #copy: Statement | undefined;
  readonly #replacement: Statement | undefined;
  readonly #merge: Statement | undefined;

  constructor(
    private readonly name: CollectionName,
    outcomes: readonly Outcome[],
  ) {
    const table = tableOf(name);
    const [deleted, replaced]: [Outcome[], Row[]] = [[], []];
    for (const outcome of outcomes) {
      const { id, isNew, base, updates } = outcome;
      const document = afterUpdates(base, updates);
      if (document) (isNew ? this.#inserted : replaced).push({ id, document });
      else if (updates.length === 0) deleted.push(outcome);
      else (base === undefined && updates.every(isFlat) ? this.#flat : this.#nested).push(outcome);
    }
    this.#table = table;
    if (deleted.length > 0) {
      this.#deletion = { text: `DELETE FROM ${table} WHERE id = ANY ($1::text[])`, values: [idsOf(deleted)] };
    }
    if (this.#inserted.length > 0) this.#copy = copyInto(table, copyDataOfRows(this.#inserted));
    this.#replacement = this.#upsertOf(replaced);
    if (this.#flat.length > 0) {
      const fields = this.#flat.map(({ updates }) => setBy(updates));
      this.#merge = {
        text: `UPDATE ${table} AS old SET doc = old.doc || new.fields
               FROM unnest($1::text[], $2::jsonb[]) AS new (id, fields) WHERE old.id = new.id`,
        values: [idsOf(this.#flat), arrayOf('jsonb', fields)],
      };
    }
  }

  async write(transaction: Transaction, lookUp: LookUp, mayHaveRows: boolean): Promise<void> {
    const insertion = mayHaveRows ? this.#upsertOf(this.#inserted) : this.#copy;
    for (const statement of [this.#deletion, this.#replacement, insertion]) if (statement) transaction.add(statement);
    const isMerged = !this.#merge || (await transaction.run(this.#merge)).count === this.#flat.length;
    // If a row was missing, the slower way finds out which. Setting the same fields twice does no harm.
    const pending = isMerged ? this.#nested : [...this.#flat, ...this.#nested];
    for (let at = 0, count = FIRST_READ_ROWS; at < pending.length; ) {
      const bytes = await this.#rewrite(transaction, pending.slice(at, at + count), lookUp);
      at += count;
      count = Math.ceil(Math.min(8 * count, (count * READ_BYTES) / (bytes + 1)));
    }
  }

  /** Reads rows, applies their updates and writes them back. Resolves with the size of the documents. */
  async #rewrite(transaction: Transaction, outcomes: readonly Outcome[], lookUp: LookUp): Promise<number> {
    const { rows } = await transaction.run({
      text: `SELECT (SELECT doc FROM ${this.#table} AS old WHERE old.id = new.id)
             FROM unnest($1::text[]) WITH ORDINALITY AS new (id, place) ORDER BY place`,
      values: [idsOf(outcomes)],
    });
    const [written, lacking]: [Row[], RawValue[]] = [[], []];
    for (const [at, { id, base, updates }] of outcomes.entries()) {
      const document =
        base === undefined ? afterUpdates(parseDocument(rows[at]?.[0] ?? undefined), updates) : undefined;
      if (document) written.push({ id, document });
      else lacking.push(id);
    }
    // One that the source no longer has will be deleted by a later event.
    const found = lacking.length > 0 ? await lookUp(this.name, lacking) : [];
    for (const document of found) written.push({ id: idOf(document), document });
    const upsert = this.#upsertOf(written);
    if (upsert) transaction.add(upsert);
    return written.reduce((bytes, { document }) => bytes + document.length, 0);
  }

  #upsertOf(rows: readonly Row[]): Statement | undefined {
    if (rows.length === 0) return undefined;
    const documents = rows.map(({ document }) => asDocument(document));
    return {
      text: `INSERT INTO ${this.#table} (id, doc) SELECT * FROM unnest($1::text[], $2::jsonb[])
             ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`,
      values: [idsOf(rows), arrayOf('jsonb', documents)],
    };
  }
}
