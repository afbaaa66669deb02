import { paint, printable } from './terminal.js';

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

export function formatTable<Row>(rows: readonly Row[], columns: Columns<Row>, stream: NodeJS.WriteStream): string {
  const body = rows.map((row) => Object.values(columns).map((cellOf) => formatCell(cellOf(row), stream)));
  if (!stream.isTTY) return body.map((cells) => cells.join('\t')).join('\n');

  const header = Object.keys(columns).map((name) => name.toUpperCase());
  const widths = header.map((name, i) =>
    body.reduce((width, cells) => Math.max(width, cells[i]?.length ?? 0), name.length),
  );
  const align = (cells: string[]): string =>
    cells
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join('  ')
      .trimEnd();
  return [paint(stream, 'bold', align(header)), ...body.map(align)].join('\n');
}
