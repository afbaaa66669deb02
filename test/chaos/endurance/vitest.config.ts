import { defineConfig } from 'vitest/config';
import base from '../../../vitest.config.js';

export default defineConfig({
  ...base,
  test: { ...base.test, include: ['test/chaos/endurance/*.long.ts'], testTimeout: 0, disableConsoleIntercept: true },
});
