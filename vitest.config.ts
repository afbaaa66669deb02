import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  // Vite leaves out CommonJS sources unless it is told of them.
  oxc: { include: /\.([cm]?ts|tsx)$/ },
  test: {
    include: ['test/**/*.test.{ts,tsx}'],
    globalSetup: 'test/support/global-setup.ts',
    // Tests mostly wait for nodes, so no core is kept free for the runner.
    maxWorkers: availableParallelism(),
    // Deadlines only catch a hang. Speed is measured by the benchmark.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
  },
});
