import { defineConfig } from 'vitest/config';
import base from '../../../vitest.config.js';

export default defineConfig({
  ...base,
  test: { ...base.test, include: ['test/chaos/formation/*.long.ts'], testTimeout: 30 * 60_000 },
});
