import { asDocument, fieldOf, fieldsOf, type RawValue, stringOf } from '../../../ejson/raw.js';
import { toJson } from '../../../ejson/write.js';
import { scopeIn } from '../../../events/event.js';
import { namespaceOf } from '../../../input/namespace.js';

/** How long a row that has entered, changed or left stays marked. */
const MARK_MS = 5000;
/** Far more than a screen shows. The others are only counted, and come back with their next change. */
const ROWS_MAX = 10_000;
const FIELDS_MAX = 32;
const CELL_LENGTH_MAX = 200;
/** A larger value is described by its size, so that it is not turned into text at each change. */
const VALUE_BYTES_MAX = 64 * 1024;

export type Transition = 'enter' | 'change' | 'leave';

export interface Row {
  readonly namespace: string;
  /** The text of each top-level field. */
  readonly cells: ReadonlyMap<string, string>;
  /** Its last change, and the fields that this touched. A row of the snapshot has none. */
  readonly mark?: { readonly transition: Transition; readonly atMs: number; readonly fields: ReadonlySet<string> };
}

function cellOf(value: RawValue): string {
  if (value.bytes.length > VALUE_BYTES_MAX) return `(${Math.round(value.bytes.length / 1024)} KiB)`;
  const text = stringOf(value) ?? toJson(value).replace(/\{"\$(?:oid|date|number\w+)":"([^"]*)"\}/g, '$1');
  return text.slice(0, CELL_LENGTH_MAX);
}

const nameIn = (field: RawValue | undefined): string => namespaceOf(scopeIn(field));

export const isMarked = ({ mark }: Row, nowMs: number): boolean => mark !== undefined && nowMs - mark.atMs < MARK_MS;

/** The documents of a live query, as the rows of a table, in the order in which they entered. */
export class LiveSet {
  isLoaded = false;
  readonly #counts = new Map<string, number>();
  /** By namespace and key. A row that has left stays until its mark fades. */
  #rows = new Map<string, Row>();

  constructor(private readonly isInScope: (namespace: string) => boolean) {}

  /** Of the documents that match. */
  get size(): number {
    return [...this.#counts.values()].reduce((sum, count) => sum + count, 0);
  }

  apply(bytes: Buffer, nowMs: number): void {
    const event = asDocument(bytes);
    const namespace = nameIn(fieldOf(event, 'ns'));
    const transition = stringOf(fieldOf(event, 'live')) as Transition | undefined;
    const operation = stringOf(fieldOf(event, 'operationType'));
    if (transition) this.#change(event, namespace, transition, nowMs);
    else if (operation === 'endOfSnapshot') this.isLoaded = true;
    else if (operation === 'drop') this.#move(namespace, undefined);
    else if (operation === 'rename') this.#move(namespace, nameIn(fieldOf(event, 'to')));
  }

  /** So many rows in their order: those that were changed last, and then the first of the others. */
  visibleRows(count: number, nowMs: number): Row[] {
    for (const [name, row] of this.#rows) {
      if (row.mark?.transition === 'leave' && !isMarked(row, nowMs)) this.#rows.delete(name);
    }
    const rows = [...this.#rows.values()];
    const marked = rows.filter((row) => isMarked(row, nowMs)).sort((a, b) => (b.mark?.atMs ?? 0) - (a.mark?.atMs ?? 0));
    const shown = new Set(marked.slice(0, count));
    for (const row of rows) if (shown.size < count) shown.add(row);
    return rows.filter((row) => shown.has(row));
  }

  #change(event: RawValue, namespace: string, transition: Transition, atMs: number): void {
    const key = fieldOf(event, 'documentKey');
    const name = `${namespace}\0${key?.bytes.toString('latin1')}`;
    const old = this.#rows.get(name);
    this.#counts.set(namespace, (this.#counts.get(namespace) ?? 0) + { enter: 1, change: 0, leave: -1 }[transition]);
    const isOfSnapshot = fieldOf(event, 'snapshot') !== undefined;
    if (!old && this.#rows.size >= ROWS_MAX) {
      if (isOfSnapshot) return;
      this.#makeRoom();
    }
    const source = fieldsOf(fieldOf(event, 'fullDocument') ?? key).slice(0, FIELDS_MAX);
    const cells =
      transition === 'leave' && old ? old.cells : new Map(source.map((field) => [field.name, cellOf(field)]));
    const names = old && transition === 'change' ? [...cells.keys(), ...old.cells.keys()] : [];
    const fields = new Set(names.filter((field) => cells.get(field) !== old?.cells.get(field)));
    this.#rows.set(name, { namespace, cells, mark: isOfSnapshot ? undefined : { transition, atMs, fields } });
  }

  /** The first rows are those that a quiet table shows, so the later half goes. */
  #makeRoom(): void {
    this.#rows = new Map([...this.#rows].slice(0, ROWS_MAX / 2));
  }

  /** @param to The new name of the collection, unless it was dropped. */
  #move(from: string, to: string | undefined): void {
    const rows = [...this.#rows].flatMap(([name, row]): [string, Row][] => {
      if (row.namespace !== from) return row.namespace === to ? [] : [[name, row]];
      return to && this.isInScope(to) ? [[to + name.slice(from.length), { ...row, namespace: to }]] : [];
    });
    this.#rows = new Map(rows);
    if (to && this.isInScope(to)) this.#counts.set(to, this.#counts.get(from) ?? 0);
    this.#counts.delete(from);
  }
}
