import type { Key, Span } from '../../../base/bson/key.js';
import { byKey } from '../../../base/structures/sorted.js';

/** One collection's documents, or one index's entries. A number is never used twice. */
export type Space = number;

export interface Row<V> {
  readonly key: Key;
  readonly value: V;
}

export interface Scan {
  readonly span: Span;
  readonly reverse: boolean;
  readonly rowsMax: number;
}

/** The next rows of a span, and the part of it that is still to be read. There may be no rows and still be a rest. */
export interface Scanned<T> {
  readonly rows: readonly T[];
  readonly rest: Span | undefined;
}

/** The least string above a key. */
export const keyAfter = (key: Key): Key => `${key}\x01`;

/** What is left of a scan that stops with this key. */
export const restAfter = (key: Key, { span, reverse }: Pick<Scan, 'span' | 'reverse'>): Span =>
  reverse ? { from: span.from, to: key } : { from: keyAfter(key), to: span.to };

/** What a scan has covered when this is left of it. */
export function coveredBefore(rest: Span | undefined, { span, reverse }: Pick<Scan, 'span' | 'reverse'>): Span {
  if (!rest) return span;
  return reverse ? { from: rest.to, to: span.to } : { from: span.from, to: rest.from };
}

/** Orders the rows in place. They nearly always ascend already, which is cheaper to check than to leave to a sort. */
export function inScanOrder<T extends { readonly key: Key }>(rows: T[], reverse: boolean): T[] {
  let at = 1;
  while (at < rows.length && (rows[at - 1] as T).key <= (rows[at] as T).key) at++;
  if (at < rows.length) rows.sort(byKey);
  return reverse ? rows.reverse() : rows;
}
