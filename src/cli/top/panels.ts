import { NODE_COLUMNS, RANGE_COLUMNS } from '../admin/columns.js';
import { CONSUMER_COLUMNS } from '../admin/consumers.js';
import type { Overview } from '../admin/overview.js';
import { STREAM_COLUMNS } from '../admin/streams.js';
import { alignedLines } from '../output/layout.js';
import type { Columns } from '../output/result.js';
import { paint } from '../output/terminal.js';
import { formatCount, formatNumber } from '../units.js';

export type PanelName = 'node' | 'range' | 'stream' | 'consumer';

/** One of the overview's tables. */
export interface Panel {
  readonly name: PanelName;
  readonly rowCount: number;
  /** A header, then that many rows from `first` on. */
  lines(first: number, count: number, columns: number): string[];
}

function panelOf<Row>(name: PanelName, rows: readonly Row[] | undefined, cells: Columns<Row>): Panel[] {
  if (!rows?.length) return [];
  const lines: Panel['lines'] = (first, count, columns) =>
    alignedLines(rows.slice(first, first + count), cells, columns);
  return [{ name, rowCount: rows.length, lines }];
}

/** Those that have any rows. */
export function panelsOf({ status, ranges, streams, consumers }: Overview): Panel[] {
  const { replicas: _, ...rangeColumns } = RANGE_COLUMNS;
  return [
    ...panelOf('node', status.nodes, NODE_COLUMNS),
    ...panelOf('range', ranges, rangeColumns),
    ...panelOf('stream', streams, STREAM_COLUMNS),
    ...panelOf('consumer', consumers, CONSUMER_COLUMNS),
  ];
}

/** A rule across the terminal that names a panel, and says which of its rows are shown if not all are. */
export function titleOf({ name, rowCount }: Panel, first: number, count: number, columns: number): string {
  const part =
    count < rowCount ? `${formatNumber(Math.min(first + 1, first + count))} to ${formatNumber(first + count)} of ` : '';
  return paint(process.stdout, 'dim', `── ${part}${formatCount(rowCount, name)} `.padEnd(columns, '─'));
}

/** Deals lines out evenly, and passes on what one does not need. */
export function shareLines(wanted: readonly number[], total: number): number[] {
  const shares = wanted.map(() => 0);
  let left = Math.max(0, total);
  const leastFirst = [...wanted.entries()].sort(([, a], [, b]) => a - b);
  for (const [rank, [at, count]] of leastFirst.entries()) {
    shares[at] = Math.min(count, Math.ceil(left / (wanted.length - rank)));
    left -= shares[at];
  }
  return shares;
}
