import widthOf from 'string-width';
import { type Columns, cellsOf } from './result.js';
import { paint } from './terminal.js';

// Fits text to a terminal, where a character may take two columns or none. The library that knows which is slow to
// load, so this file is imported only once there is a terminal to draw on.

const CHARACTERS = new Intl.Segmenter();
const GAP = '  ';
const CLIPPED_COLUMNS_MIN = 6;
/** More than any letter with its accents, or any emoji, takes. A value may be megabytes, and is not measured whole. */
const CODE_UNITS_PER_COLUMN_MAX = 16;

/** Cut to fit, never inside a character. ink's own truncation lets a wide character stick out by a column. */
export function clip(text: string, columns: number): string {
  const head = text.slice(0, columns * CODE_UNITS_PER_COLUMN_MAX);
  if (widthOf(head) <= columns) return head;
  let kept = '';
  let width = 0;
  for (const { segment } of CHARACTERS.segment(head)) {
    width += widthOf(segment);
    if (width >= columns) break;
    kept += segment;
  }
  return `${kept}…`;
}

export function fit(text: string, columns: number): string {
  const clipped = clip(text, columns);
  return clipped + ' '.repeat(Math.max(0, columns - widthOf(clipped)));
}

/** Narrows the widest columns, all to one width, until a line fits. */
export function narrowed(widths: readonly number[], lineMax: number): number[] {
  const capped = (cap: number) => widths.map((width) => Math.min(width, cap));
  let cap = Math.min(Math.max(...widths), lineMax);
  const lineAt = (cap: number) => capped(cap).reduce((sum, width) => sum + GAP.length + width, -GAP.length);
  while (cap > CLIPPED_COLUMNS_MIN && lineAt(cap) > lineMax) cap--;
  return capped(cap);
}

/** A header and the rows, in columns. Long cells are cut so that no line is wider than `lineMax`, but for those of the first `wholeCount` columns. */
export function alignedLines<Row>(
  rows: readonly Row[],
  columns: Columns<Row>,
  lineMax = Number.POSITIVE_INFINITY,
  wholeCount = 0,
): string[] {
  const header = Object.keys(columns).map((name) => name.toUpperCase());
  const body = cellsOf(rows, columns, 'readable');
  const wanted = header.map((name, at) =>
    body.reduce((width, cells) => Math.max(width, widthOf(cells[at] ?? '')), name.length),
  );
  const whole = wanted.slice(0, wholeCount);
  const room = whole.reduce((left, width) => left - width - GAP.length, lineMax);
  const widths = [...whole, ...narrowed(wanted.slice(wholeCount), room)];
  const align = (cells: string[]): string =>
    cells
      .map((cell, at) => fit(cell, widths[at] ?? 0))
      .join(GAP)
      .trimEnd();
  return [paint(process.stdout, 'bold', align(header)), ...body.map(align)];
}
