import { clip, paint, printable } from './terminal.js';

/** A value that is JSON already, and would lose digits or field order if it were parsed to be printed again. */
export class JsonText {
  constructor(readonly text: string) {}
}

function stringify(value: unknown): string {
  if (value instanceof JsonText) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify).join(',')}]`;
  if (value?.constructor !== Object) return JSON.stringify(value ?? null);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${stringify(field)}`).join(',')}}`;
}

/** What `--json` prints. */
export const formatResult = (result: unknown): string => printable(stringify(result));

/** A whole value for a pipe, beside a readable one for a terminal where they differ. */
export type Cell = string | number | { whole: string | number; readable: string };

export type Columns<Row> = Record<string, (row: Row) => Cell>;

export const formatCell = (cell: Cell, stream: NodeJS.WriteStream): string =>
  printable(String(typeof cell !== 'object' ? cell : stream.isTTY ? cell.readable : cell.whole));

const GAP = '  ';
const CLIPPED_COLUMNS_MIN = 6;

/** Narrows the widest columns, all to one width, until a line fits. */
function narrowed(widths: readonly number[], lineMax: number): number[] {
  const capped = (cap: number) => widths.map((width) => Math.min(width, cap));
  let cap = Math.min(Math.max(...widths), lineMax);
  const lineAt = (cap: number) => capped(cap).reduce((sum, width) => sum + GAP.length + width, -GAP.length);
  while (cap > CLIPPED_COLUMNS_MIN && lineAt(cap) > lineMax) cap--;
  return capped(cap);
}

/** @param lineMax On a terminal, long cells are cut so that no line is longer. */
export function formatTable<Row>(
  rows: readonly Row[],
  columns: Columns<Row>,
  stream: NodeJS.WriteStream,
  lineMax = Number.POSITIVE_INFINITY,
): string {
  const body = rows.map((row) => Object.values(columns).map((cellOf) => formatCell(cellOf(row), stream)));
  if (!stream.isTTY) return body.map((cells) => cells.join('\t')).join('\n');

  const header = Object.keys(columns).map((name) => name.toUpperCase());
  const wanted = header.map((name, i) =>
    body.reduce((width, cells) => Math.max(width, cells[i]?.length ?? 0), name.length),
  );
  const widths = narrowed(wanted, lineMax);
  const align = (cells: string[]): string =>
    cells
      .map((cell, i) => clip(cell, widths[i] ?? 0).padEnd(widths[i] ?? 0))
      .join(GAP)
      .trimEnd();
  return [paint(stream, 'bold', align(header)), ...body.map(align)].join('\n');
}
