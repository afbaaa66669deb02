import { printable } from './terminal.js';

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

/** The cells of each row, as text that is safe to print. */
export const cellsOf = <Row>(rows: readonly Row[], columns: Columns<Row>, form: 'whole' | 'readable'): string[][] =>
  rows.map((row) =>
    Object.values(columns).map((cellOf) => {
      const cell = cellOf(row);
      return printable(String(typeof cell === 'object' ? cell[form] : cell));
    }),
  );

/** For a pipe: whole values between tabs, and no header. */
export const tabbedLines = <Row>(rows: readonly Row[], columns: Columns<Row>): string[] =>
  cellsOf(rows, columns, 'whole').map((cells) => cells.join('\t'));
