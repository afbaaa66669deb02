import { NODE_COLUMNS, RANGE_COLUMNS } from '../admin/columns.js';
import type { Overview } from '../admin/overview.js';
import { STREAM_COLUMNS } from '../admin/streams.js';
import { type Columns, formatTable } from '../result.js';

export type PanelName = 'node' | 'range' | 'stream';

/** One of the overview's tables. */
export interface Panel {
  readonly name: PanelName;
  readonly rowCount: number;
  /** A header, then that many rows from `first` on. */
  lines(first: number, count: number, columns: number): string[];
}

function panelOf<Row>(name: PanelName, rows: readonly Row[] | undefined, { id, ...rest }: Columns<Row>): Panel[] {
  if (!rows?.length || !id) return [];
  const lines: Panel['lines'] = (first, count, columns) =>
    formatTable(rows.slice(first, first + count), { [name]: id, ...rest }, process.stdout, columns).split('\n');
  return [{ name, rowCount: rows.length, lines }];
}

/** Those that have any rows. */
export function panelsOf({ status, ranges, streams }: Overview): Panel[] {
  const { replicas: _, ...rangeColumns } = RANGE_COLUMNS;
  return [
    ...panelOf('node', status.nodes, NODE_COLUMNS),
    ...panelOf('range', ranges, rangeColumns),
    ...panelOf('stream', streams, STREAM_COLUMNS),
  ];
}

/** Deals lines out evenly, and passes on what one does not need. */
export function shareLines(wanted: readonly number[], total: number): number[] {
  const shares = wanted.map(() => 0);
  let left = Math.max(0, total);
  const leastFirst = [...wanted.entries()].sort(([, a], [, b]) => a - b);
  for (const [rank, [at, count]] of leastFirst.entries()) {
    shares[at] = Math.min(count, Math.floor(left / (wanted.length - rank)));
    left -= shares[at];
  }
  return shares;
}
