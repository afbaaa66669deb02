// The runs that take many minutes, or need root. Each has a script in package.json, and is started by hand.
import { defineConfig } from 'vitest/config';
import { COMMON } from '../vitest.config.js';

export default defineConfig({
  ...COMMON,
  test: { ...COMMON.test, include: ['test/**/*.long.ts'], testTimeout: 0, disableConsoleIntercept: true },
});
