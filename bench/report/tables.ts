import type { Bound } from '../goals.js';
import { type Column, formatValue, markdownTable } from './markdown.js';
import type { Cell, Line, Report } from './report.js';

const TITLES: Partial<Record<string, string>> = {
  tesela: 'Tesela',
  'tesela-auth': 'Tesela with logins',
  baseline: 'The other build',
  postgres: 'PostgreSQL',
  mongodb: 'MongoDB',
};

const titleOf = (target: string) => TITLES[target] ?? target;

const marginsOf = ({ goal }: Line) => (goal && 'margins' in goal ? goal.margins : undefined);
const boundOf = ({ goal }: Line) => (goal && 'bound' in goal ? goal.bound : undefined);
const subjectOf = ({ results }: Line) => Object.values(results)[0];
const measured = (cell: Cell | undefined) => (cell?.status === 'measured' ? cell : undefined);

/** Markdown that can be pasted into the manual. */
export function formatReport(report: Report): string {
  const { lines } = report;
  const sections = [
    ...section('Against its peers', lines.filter(marginsOf), peersTable),
    ...section('Against itself', lines.filter(boundOf), boundsTable),
    // A table for each set of targets, so that none has columns that are mostly empty.
    ...section(
      'Other figures',
      lines.filter(({ goal }) => !goal),
      (others) =>
        groupBy(others, ({ results }) => Object.keys(results).join())
          .map(peersTable)
          .join('\n\n'),
    ),
  ];
  const notes = [...new Set(setUp(report)), ...remarks(report)].map((note) => `- ${note.replace(/\s+/g, ' ')}`);
  return [...sections, notes.join('\n')].join('\n\n');
}

const section = (title: string, lines: Line[], format: (lines: Line[]) => string) =>
  lines.length > 0 ? [`### ${title}`, format(lines)] : [];

function groupBy<Item>(items: Item[], keyOf: (item: Item) => string): Item[][] {
  return [...new Set(items.map(keyOf))].map((key) => items.filter((item) => keyOf(item) === key));
}

const DESCRIPTION: Column<Line>[] = [
  { title: 'Workload', cell: ({ label }) => label },
  { title: 'Unit', cell: ({ unit }) => unit },
];

function peersTable(lines: Line[]): string {
  const targets = new Set(lines.flatMap(({ results }) => Object.keys(results)));
  const columns = [...targets].flatMap((target, index) => [
    valueColumn(target),
    ...(index === 0 ? [] : [ratioColumn(target)]),
    ...(index > 0 && lines.some((line) => marginsOf(line)?.[target]) ? [marginColumn(target)] : []),
  ]);
  return markdownTable([...DESCRIPTION, ...columns], lines);
}

function boundsTable(lines: Line[]): string {
  const [subject = ''] = Object.keys(lines[0]?.results ?? {});
  const goal = (line: Line) => {
    const bound = boundOf(line);
    return bound ? withVerdict(describeBound(bound), subjectOf(line)) : '-';
  };
  return markdownTable([...DESCRIPTION, valueColumn(subject), { title: 'Goal', cell: goal }], lines);
}

/** The least and the greatest of several runs. */
const spreadOf = (values: readonly number[]): string =>
  values.length > 1 ? ` (${formatValue(Math.min(...values))} to ${formatValue(Math.max(...values))})` : '';

const valueColumn = (target: string): Column<Line> => ({
  title: titleOf(target),
  isNumeric: true,
  cell({ results: { [target]: cell } }) {
    if (cell?.status === 'measured') return formatValue(cell.value) + spreadOf(cell.values);
    if (cell?.status === 'failed') return 'FAILED';
    return cell?.status === 'not measured' ? cell.status : '-';
  },
});

const ratioColumn = (target: string): Column<Line> => ({
  title: 'Ratio',
  isNumeric: true,
  cell({ results }) {
    const { ratio, ratios = [] } = measured(results[target]) ?? {};
    return ratio === undefined ? '-' : `${formatValue(ratio)}x${spreadOf(ratios)}`;
  },
});

const marginColumn = (target: string): Column<Line> => ({
  title: 'Goal',
  cell(line) {
    const margin = marginsOf(line)?.[target];
    return margin === undefined ? '-' : withVerdict(`${margin}x`, line.results[target]);
  },
});

function withVerdict(goal: string, cell: Cell | undefined): string {
  const holds = measured(cell)?.holds;
  return holds === undefined ? goal : `${goal}: ${holds ? 'holds' : '**missed**'}`;
}

function describeBound(bound: Bound): string {
  const exactly = (limit: number) => limit.toLocaleString('en-US', { maximumFractionDigits: 1 });
  if ('under' in bound) return `under ${exactly(bound.under)}`;
  return 'atMost' in bound ? `at most ${exactly(bound.atMost)}` : `at least ${exactly(bound.atLeast)}`;
}

function setUp({ machine, runs, seconds, scale, targets }: Report): string[] {
  const hardware = `${machine.cores} cores (${machine.cpu}), ${Math.round(machine.memoryBytes / 2 ** 30)} GiB`;
  return [
    `${hardware}, Node.js ${machine.node}; \`--runs ${runs} --seconds ${seconds} --scale ${scale}\``,
    ...targets.map(({ name, status, detail }) =>
      status === 'ran' ? detail : `${titleOf(name)}, ${status === 'missing' ? 'not measured' : status}: ${detail}`,
    ),
  ];
}

/** Why cells are empty, where the set-up has not said: one remark for each target and reason. */
function remarks({ targets, lines }: Report): string[] {
  const gaps = lines.flatMap(({ row, results }) =>
    Object.entries(results).flatMap(([target, cell]) =>
      cell.status === 'measured' || targets.some(({ detail }) => detail === cell.reason)
        ? []
        : { row, remark: `${titleOf(target)}, ${cell.status}: ${cell.reason}` },
    ),
  );
  return groupBy(gaps, ({ remark }) => remark).map(
    (alike) => `${alike[0]?.remark} (${[...new Set(alike.map(({ row }) => `\`${row}\``))].join(', ')})`,
  );
}
