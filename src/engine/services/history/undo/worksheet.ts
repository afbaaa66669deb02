import { Doc } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';
import type { Versions } from '../../../storage/history/events/versions.js';
import { ifThereIsRoom, openTemporary } from '../../../storage/store/sqlite/scratch.js';
import type { LaterChanges } from './later-changes.js';

/** What an undo has made of a document. Any other text is why it was left alone. */
export const PUT_BACK = 'put back';
export const AS_BEFORE = 'as before';
export type Outcome = string;

/** One of the documents that the operation changed. */
export interface Subject {
  readonly id: number;
  /** Its place among the operation's collections. */
  readonly collection: number;
  readonly key: Key;
  /** `{_id}` */
  readonly documentKey: Buffer;
  /** Whether it existed before the operation, and after it, as 0 or 1. */
  readonly existed: number;
  readonly exists: number;
  readonly changeCount: number;
  readonly later: LaterChanges;
  readonly outcome: Outcome | null;
}

/** One change by the operation. They are numbered in their order, from 1. */
export interface Step extends Versions {
  readonly number: number;
  readonly subject: Subject;
  /** The document before the operation's first change of it. */
  readonly original: Doc | undefined;
  readonly isFirst: boolean;
}

interface StepRow extends Subject {
  readonly number: number;
  readonly firstStep: number;
  readonly before: Buffer | null;
  readonly after: Buffer | null;
  readonly original: Buffer | null;
}

const PAGE_ROWS_MAX = 250;
const PAGE_BYTES_MAX = 1024 * 1024;

const documentIn = (bytes: Buffer | null) => (bytes ? Doc.read(bytes) : undefined);

/** An undo's documents and steps, in a temporary file, because an operation may have changed more than memory holds. */
export class Worksheet {
  static readonly CACHE_BYTES = 4 * 1024 * 1024;

  readonly #database = openTemporary(
    8192,
    Worksheet.CACHE_BYTES,
    `subjects (
      id INTEGER PRIMARY KEY, collection INTEGER, key TEXT, documentKey BLOB, existed INTEGER, "exists" INTEGER,
      changeCount INTEGER DEFAULT 1, later TEXT DEFAULT '', firstStep INTEGER, outcome TEXT,
      UNIQUE (collection, key))`,
  ).exec('CREATE TABLE steps (number INTEGER PRIMARY KEY, subject INTEGER, before BLOB, after BLOB); BEGIN');

  readonly #sql = {
    addSubject: this.#database.prepare(`
      INSERT INTO subjects (collection, key, documentKey, existed, "exists") VALUES (?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET "exists" = excluded."exists", changeCount = changeCount + 1`),
    find: this.#database.prepare<[number, Key], Subject>('SELECT * FROM subjects WHERE collection = ? AND key = ?'),
    setLater: this.#database.prepare('UPDATE subjects SET later = ? WHERE id = ?'),
    setOutcome: this.#database.prepare('UPDATE subjects SET outcome = ? WHERE id = ?'),
    addStep: this.#database.prepare('INSERT INTO steps (subject, before, after) VALUES (?, ?, ?)'),
    setFirstStep: this.#database.prepare('UPDATE subjects SET firstStep = ? WHERE id = ? AND firstStep IS NULL'),
    original: this.#database
      .prepare<[number], Buffer | null>('SELECT before FROM subjects JOIN steps ON number = firstStep WHERE id = ?')
      .pluck(),
    subjectsAfter: this.#database.prepare<[number], Subject>('SELECT * FROM subjects WHERE id > ? ORDER BY id'),
    stepsBefore: this.#database.prepare<[number], StepRow>(`
      SELECT subjects.*, number, before, after,
        iif(number = firstStep, NULL, (SELECT before FROM steps WHERE number = firstStep)) AS original
      FROM steps JOIN subjects ON id = subject WHERE number < ? ORDER BY number DESC`),
  };

  /** To be told of each of the operation's changes, in order. */
  addSubject(collection: number, key: Key, documentKey: Doc, existed: boolean, exists: boolean): void {
    ifThereIsRoom(() => this.#sql.addSubject.run(collection, key, documentKey.toBytes(), +existed, +exists));
  }

  find(collection: number, key: Key): Subject | undefined {
    return this.#sql.find.get(collection, key);
  }

  setLater({ id }: Subject, later: LaterChanges): void {
    ifThereIsRoom(() => this.#sql.setLater.run(later, id));
  }

  setOutcome(id: Subject['id'], outcome: Outcome): void {
    ifThereIsRoom(() => this.#sql.setOutcome.run(outcome, id));
  }

  addStep({ id }: Subject, { before, after }: Versions): void {
    ifThereIsRoom(() => {
      const { lastInsertRowid } = this.#sql.addStep.run(id, before?.toBytes() ?? null, after?.toBytes() ?? null);
      this.#sql.setFirstStep.run(lastInsertRowid, id);
    });
  }

  /** The document before the operation. */
  originalOf({ id }: Subject): Doc | undefined {
    return documentIn(this.#sql.original.get(id) ?? null);
  }

  /** In the order in which the operation first changed them, a page at a time. */
  *subjects(): Generator<Subject[]> {
    for (let after = 0; ; ) {
      const page = firstRows(this.#sql.subjectsAfter.iterate(after), ({ documentKey }) => documentKey.length);
      if (page.length === 0) return;
      after = (page.at(-1) as Subject).id;
      yield page;
    }
  }

  /** The next few steps, latest first. */
  stepsBefore(number: number): Step[] {
    const bytesOf = ({ before, after, original }: StepRow) =>
      (before?.length ?? 0) + (after?.length ?? 0) + (original?.length ?? 0);
    return firstRows(this.#sql.stepsBefore.iterate(number), bytesOf).map((row) => {
      const isFirst = row.number === row.firstStep;
      const [before, after] = [documentIn(row.before), documentIn(row.after)];
      return {
        number: row.number,
        subject: row,
        before,
        after,
        original: isFirst ? before : documentIn(row.original),
        isFirst,
      };
    });
  }

  close(): void {
    this.#database.close();
  }
}

function firstRows<Row>(rows: Iterable<Row>, bytesOf: (row: Row) => number): Row[] {
  const page: Row[] = [];
  let bytes = 0;
  for (const row of rows) {
    bytes += bytesOf(row);
    if (page.push(row) >= PAGE_ROWS_MAX || bytes >= PAGE_BYTES_MAX) break;
  }
  return page;
}
