import widthOf from 'string-width';
import { fit, narrowed } from '../../../output/layout.js';
import { paint, printable } from '../../../output/terminal.js';
import { formatNumber } from '../../../units.js';
import { isMarked, type LiveSet, type Row } from './live-set.js';

const GAP = '  ';
const MARK_COLUMNS = 2;
/** A further field is shown only if each still gets this many columns, or all that it needs. */
const COLUMN_WIDTH_MIN = 12;
/** Stands for the namespace among the names of fields, none of which can hold a zero. */
const COLLECTION = '\0';

/** The sign says what the colour does, for a terminal that has none. */
const MARKS = {
  enter: { sign: '+', style: 'green' },
  change: { sign: '~', style: 'yellow' },
  leave: { sign: '-', style: 'red' },
} as const;

export interface Screen {
  readonly columns: number;
  /** For the table, with its header and its last line. */
  readonly rows: number;
  readonly showsCollections: boolean;
}

const textOf = ({ namespace, cells }: Row, field: string): string =>
  printable(field === COLLECTION ? namespace : (cells.get(field) ?? ''));

/** The lines of a live query's table. Fields that do not fit are left out, those that have just changed last. */
export function drawTable(
  set: LiveSet,
  { columns, rows: lineCount, showsCollections }: Screen,
  nowMs: number,
): string[] {
  const rows = set.visibleRows(Math.max(1, lineCount - 2), nowMs);
  if (rows.length === 0) return [paint(process.stdout, 'dim', set.isLoaded ? 'No document matches.' : 'Loading…')];
  const leading = showsCollections ? [COLLECTION, '_id'] : ['_id'];
  const all = [...new Set([...leading, ...rows.flatMap(({ cells }) => [...cells.keys()])])];
  const headingOf = (field: string) => (field === COLLECTION ? 'collection' : printable(field));
  const wanted = (field: string) =>
    Math.max(widthOf(headingOf(field)), ...rows.map((row) => widthOf(textOf(row, field))));

  const changed = rows.flatMap((row) => (isMarked(row, nowMs) ? [...(row.mark?.fields ?? [])] : []));
  const widths = new Map<string, number>();
  let room = columns - MARK_COLUMNS + GAP.length;
  for (const field of new Set([...leading, ...changed.filter((name) => all.includes(name)), ...all])) {
    const width = wanted(field);
    room -= Math.min(width, COLUMN_WIDTH_MIN) + GAP.length;
    if (room < 0 && widths.size > 0) break;
    widths.set(field, width);
  }
  const fields = all.filter((field) => widths.has(field));
  const fitted = narrowed(
    fields.map((field) => widths.get(field) ?? 0),
    columns - MARK_COLUMNS,
  );
  const cellsOf = (text: (field: string) => string) => fields.map((field, at) => fit(text(field), fitted[at] ?? 0));

  const drawRow = (row: Row): string => {
    const cells = cellsOf((field) => textOf(row, field));
    if (!row.mark || !isMarked(row, nowMs)) return `  ${cells.join(GAP)}`.trimEnd();
    const { transition, fields: touched } = row.mark;
    const { sign, style } = MARKS[transition];
    const stressed = cells.map((cell, at) =>
      touched.has(fields[at] as string) ? paint(process.stdout, 'inverse', cell) : cell,
    );
    return paint(process.stdout, style, `${sign} ${stressed.join(GAP)}`.trimEnd());
  };
  const hiddenRows = set.size - rows.filter(({ mark }) => mark?.transition !== 'leave').length;
  const hidden = [
    hiddenRows > 0 && `${formatNumber(hiddenRows)} more ${hiddenRows === 1 ? 'row' : 'rows'}`,
    all.length > fields.length &&
      `${all.length - fields.length} more ${all.length - fields.length === 1 ? 'field' : 'fields'}`,
  ].filter(Boolean);
  return [
    paint(process.stdout, 'bold', `  ${cellsOf(headingOf).join(GAP)}`.trimEnd()),
    ...rows.map(drawRow),
    ...(hidden.length > 0 ? [paint(process.stdout, 'dim', `  … and ${hidden.join(', and ')}`)] : []),
  ];
}
