import { BSON } from 'mongodb';
import { formatCount } from '../units.js';
import type { Guarantee } from './checker/violation.js';
import type { StreamState } from './round.js';
import type { Tally } from './tally.js';
import type { Findings } from './verification.js';

/** One fault can breach a guarantee thousands of times, and the first few tell its story. */
const SHOWN_PER_GUARANTEE = 5;

/** What `--json` prints. */
export interface Report {
  readonly passed: boolean;
  readonly seed: number;
  readonly interrupted: boolean;
  readonly counts: Tally;
  readonly nodes: readonly { readonly id: string; readonly stream: StreamState }[];
  readonly violationCount: number;
  /** Events are in Extended JSON. */
  readonly violations: readonly {
    readonly guarantee: Guarantee;
    readonly message: string;
    readonly events: readonly object[];
  }[];
}

export function toReport({ tally, streams, violations }: Findings, seed: number, interrupted: boolean): Report {
  const shown = [...new Set(violations.map(({ guarantee }) => guarantee))].flatMap((kind) =>
    violations.filter(({ guarantee }) => guarantee === kind).slice(0, SHOWN_PER_GUARANTEE),
  );
  return {
    passed: violations.length === 0,
    seed,
    interrupted,
    counts: tally,
    nodes: [...streams].map(([id, stream]) => ({ id, stream })),
    violationCount: violations.length,
    violations: shown.map((breach) => ({
      ...breach,
      events: breach.events.map((event) => BSON.EJSON.serialize(event)),
    })),
  };
}

export function describeReport({ passed, counts, nodes, violations }: Report): string[] {
  const complete = nodes.filter(({ stream }) => stream === 'complete').map(({ id }) => id);
  return [
    ...violations.flatMap(({ guarantee, message, events }) => [
      `${guarantee}: ${message}`,
      ...events.map((event) => `  ${JSON.stringify(event)}`),
    ]),
    `Checked ${counts}.`,
    `${formatCount(counts.transactions, 'transaction')} committed, and ${formatCount(counts.unknownWrites, 'write')} had an unknown outcome.`,
    `Read the whole stream on ${complete.join(', ') || 'no node'}.`,
    ...(passed ? ['Passed: nothing was lost, repeated, reordered or torn, and replay rebuilds the data.'] : []),
  ];
}
