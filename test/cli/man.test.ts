import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { renderManPages } from '../../scripts/man.js';

const read = (path) => readFileSync(join(import.meta.dirname, '../..', path), 'utf8');

test("the man pages are what `npm run man` makes from today's help", async () => {
  const pages = await renderManPages();
  const paths = readdirSync(join(import.meta.dirname, '../../man')).map((name) => `man/${name}`);

  expect(pages.get('man/tesela-watch.1')).toContain('\\-\\-resume\\-after');
  expect(Object.fromEntries(paths.map((path) => [path, read(path)]))).toEqual(Object.fromEntries(pages));
  expect(JSON.parse(read('package.json')).man).toEqual([...pages.keys()]);
});
