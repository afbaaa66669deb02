import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { NotRunReporter } from './test/support/runner/not-run.js';
import { startingWith } from './test/support/runner/order.js';

/**
 * What `npm run test:slow` runs, and `npm test` does not: tests that sit through failovers, loads and many seeds.
 * They start in this order, the longest first, so that none is left to run alone at the end.
 */
const SLOW = [
  'test/docs/benchmarks.test.ts',
  'test/cluster/failover.test.ts',
  'test/simulation/simulation.test.ts',
  'test/cluster/membership.test.ts',
  'test/cluster/forming.test.ts',
  'test/chaos/placement.test.ts',
  'test/docs/walk.test.ts',
  'test/reliability/clocks.test.ts',
  'test/cluster/seeds.test.ts',
  'test/docs/clusters.slow.test.ts',
  'test/chaos/processes.test.ts',
  'test/cluster/voters.test.ts',
  'test/cli/increments.test.ts',
  'test/delivery/mongodb.test.ts',
  'test/delivery/chaos.test.ts',
  'test/cluster/journal.test.ts',
  'test/reliability/damage.test.ts',
  'test/simulation/placement.test.ts',
  'test/deploy/executable.test.ts',
  'test/migrate/kills.test.ts',
  'test/cli/verify.test.ts',
  'test/cli/cluster.test.ts',
  'test/cluster/forks.test.ts',
  'test/cluster/trust.test.ts',
  'test/simulation/past.test.ts',
  'test/cli/resume.test.ts',
  'test/reliability/disk-faults.test.ts',
  'test/streams/cluster.test.ts',
  'test/reliability/overload.test.ts',
  'test/cli/recover.test.ts',
  'test/reliability/power-loss.test.ts',
  'test/fuzz/fuzz.test.ts',
  'test/reliability/absence.test.ts',
  'test/cluster/serving.test.ts',
  'test/**/*.slow.test.ts',
];

/** What every run has in common, those of `test/long.config.ts` too. */
export const COMMON = {
  // Vite leaves out CommonJS sources unless it is told of them.
  oxc: { include: /\.([cm]?ts|tsx)$/ },
  test: {
    globalSetup: 'test/support/runner/global-setup.ts',
    reporters: ['default', new NotRunReporter()],
    // A test spends about half of its time waiting for a node's timers, so two share each core.
    maxWorkers: 2 * availableParallelism(),
    // Compiling the engine's sources takes seconds, which a run of one file would otherwise pay each time.
    experimental: { fsModuleCache: true },
    // Deadlines only catch a hang. Speed is measured by the benchmark.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
  },
};

export default defineConfig({
  ...COMMON,
  test: {
    ...COMMON.test,
    sequence: { sequencer: startingWith(SLOW) },
    projects: [
      { extends: true, test: { name: 'quick', include: ['test/**/*.test.{ts,tsx}'], exclude: SLOW } },
      { extends: true, test: { name: 'slow', include: SLOW } },
    ],
  },
});
