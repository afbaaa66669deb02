import { defineConfig } from 'vitest/config';
import base from '../../../vitest.config.js';

export default defineConfig({
  ...base,
  test: { ...base.test, include: ['test/chaos/partitions/*.root.ts'], testTimeout: 600_000 },
});
