import { readdirSync } from 'node:fs';

/** Every page of the manual, by its path from `docs`. */
export const PAGES = readdirSync('docs', { recursive: true }).filter((name) => name.endsWith('.md'));

/** The pages whose examples a user follows. The others show how to run the project's own tests and benchmarks. */
export const USERS_PAGES = ['../README.md', ...PAGES.filter((page) => /^(tutorial|guides|reference)/.test(page))];

/** The pages that need more than nodes of Tesela, or several of them in a cluster, with the test that follows each. */
export const WALKED_ELSEWHERE = {
  'tutorial.md': 'test/docs/clusters.slow.test.ts',
  'guides/cluster.md': 'test/docs/clusters.slow.test.ts',
  'guides/runbooks.md': 'test/docs/clusters.slow.test.ts',
  'guides/delivery.md': 'test/docs/delivery.test.ts',
};
