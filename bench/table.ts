import type { Cell, Report } from './report.js';

/** The label and the unit. The columns after them hold numbers. */
const TEXT_COLUMNS = 2;

/** Three digits are more than one run can vouch for. */
export const formatValue = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 }).format;

/** Markdown, so that it reads well on a terminal and pastes into the manual. */
export function formatReport(report: Report): string {
  const { machine, seconds, scale, targets } = report;
  const memory = `${Math.round(machine.memoryBytes / 2 ** 30)} GiB`;
  const notes = [
    `${machine.cores} cores (${machine.cpu}), ${memory}, Node.js ${machine.node}; --seconds ${seconds} --scale ${scale}`,
    ...targets.map(
      ({ name, status, detail }) => `${name}: ${status === 'ran' ? '' : `NOT RUN (${status}): `}${detail}`,
    ),
    ...remarks(report),
  ];
  return [...layOut(gridOf(report)), '', ...notes.map((note) => `- ${note}`)].join('\n');
}

function gridOf({ targets, lines }: Report): string[][] {
  const names = targets.filter(({ status }) => status === 'ran').map(({ name }) => name);
  const peers = names[0] === targets[0]?.name ? names.slice(1) : [];
  return [
    ['Row', 'Unit', ...names, ...peers.map((name) => `vs ${name}`)],
    ...lines.map(({ label, unit, results }) => [
      label,
      unit,
      ...names.map((name) => valueOfCell(results[name])),
      ...peers.map((name) => ratioOfCell(results[name])),
    ]),
  ];
}

function valueOfCell(cell: Cell | undefined): string {
  if (cell?.status === 'measured') return formatValue(cell.value);
  return cell?.status === 'failed' ? 'FAILED' : '-';
}

function ratioOfCell(cell: Cell | undefined): string {
  return cell?.status === 'measured' && cell.ratio !== undefined ? `${formatValue(cell.ratio)}x` : '-';
}

/** Why cells are empty: one remark for each target and reason. */
function remarks({ lines }: Report): string[] {
  const rowsByRemark = new Map<string, Set<string>>();
  for (const { row, results } of lines) {
    for (const [name, cell] of Object.entries(results)) {
      if (cell.status === 'measured') continue;
      const remark = `${name}, ${cell.status}: ${cell.reason}`;
      rowsByRemark.set(remark, (rowsByRemark.get(remark) ?? new Set<string>()).add(row));
    }
  }
  return [...rowsByRemark].map(([remark, rows]) => `${remark} (${[...rows].join(', ')})`);
}

function layOut([header = [], ...body]: string[][]): string[] {
  const widths = header.map((title, column) => Math.max(title.length, ...body.map((row) => row[column]?.length ?? 0)));
  const rule = widths.map((width, column) => (column < TEXT_COLUMNS ? '' : ':').padStart(width, '-'));
  return [header, rule, ...body].map((row) => {
    const cells = row.map((text, column) => text[column < TEXT_COLUMNS ? 'padEnd' : 'padStart'](widths[column] ?? 0));
    return `| ${cells.join(' | ')} |`;
  });
}
