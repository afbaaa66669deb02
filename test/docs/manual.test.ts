import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { examplesOf, isWalked, markOf } from './examples.js';
import { PAGES, USERS_PAGES, WALKED_ELSEWHERE } from './pages.js';
import { compare } from './screen.js';

/** Blocks in these languages show a message or a stored format, and are nothing to run. */
const DISPLAYS = ['log', 'layout'];
const KNOWN_MARK =
  /^(keeps running|printed meanwhile|after Ctrl-C|repeated until it prints this|exits with \d+|tested in \S+|not run: .+)$/;

const read = (path) => readFileSync(path, 'utf8');
const prose = (path) => read(path).replace(/```.*?```/gs, '');
const linksOf = (path) => [...prose(path).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)];
const examples = USERS_PAGES.flatMap((page) => examplesOf(page).map((example) => ({ page, ...example })));
const describe = ({ page, section }) => `${page}: ${section}`;

test('every example is run, or says why it cannot be', () => {
  const isAccountedFor = (example) =>
    isWalked(example) ||
    DISPLAYS.includes(example.language) ||
    markOf(example, 'not run:') ||
    markOf(example, 'tested in');
  expect(examples.filter((example) => !isAccountedFor(example)).map(describe)).toEqual([]);
  expect(examples.flatMap(({ marks }) => marks).filter((mark) => !KNOWN_MARK.test(mark))).toEqual([]);
});

test('a test that is said to run an example reads its page', () => {
  const claims = examples.map((example) => [example.page, markOf(example, 'tested in')]).filter(([, file]) => file);
  const unread = [...claims, ...Object.entries(WALKED_ELSEWHERE)].filter(([page, file]) => !read(file).includes(page));
  expect(unread).toEqual([]);
});

test('shown output may differ from the real one in its times and ids, and in nothing else', () => {
  const sent = 'Watching\r\n10:00:01  update  00000000000000aa  3\r\n  + total: 5\r\n';
  expect(compare(['09:30:00 update 69aed3b8010c41f7 3', '+ total: …'], sent)).toEqual({
    copied: [['69aed3b8010c41f7', '00000000000000aa']],
  });
  expect(compare(['+ total: 6'], sent).missing).toBe('+ total: 6');
  expect(compare(['+ total: 5', 'Watching'], sent).missing).toBe('Watching');
});

test("the manual's index lists every page", () => {
  const listed = linksOf('docs/README.md').map(([, path]) => path);
  expect(PAGES.filter((page) => page !== 'README.md' && !listed.includes(page))).toEqual([]);
});

test('every link leads to a file, and to a heading in it', () => {
  const anchorsOf = (path) =>
    [...prose(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const files = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...PAGES.map((page) => `docs/${page}`)];
  const broken = files.flatMap((page) =>
    linksOf(page)
      .filter(([, file, anchor]) => {
        const path = file ? join(dirname(page), file) : page;
        return !existsSync(path) || (anchor && !anchorsOf(path).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test('the files and scripts that CONTRIBUTING.md names exist', () => {
  const page = read('CONTRIBUTING.md');
  expect(page.match(/(?<=[` ])(src|test|docs)\/[\w/.-]*\w/g).filter((path) => !existsSync(path))).toEqual([]);
  const { scripts } = JSON.parse(read('package.json'));
  expect(page.match(/(?<=npm run )[\w:]+/g).filter((name) => !scripts[name])).toEqual([]);
});

test('the architecture page names every folder, and only files that exist', () => {
  const page = read('docs/architecture.md');
  const folders = ['src', 'src/cli', 'src/daemon', 'src/engine'].flatMap((parent) =>
    readdirSync(parent, { withFileTypes: true }).filter((entry) => entry.isDirectory()),
  );
  expect(folders.map(({ name }) => name).filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
  const files = page.match(/(?<=`)(daemon|engine)\/[\w/-]+\.ts/g);
  expect(files.filter((file) => !existsSync(`src/${file}`))).toEqual([]);
});

test('the messages that the guides explain are in the source', () => {
  const source = readdirSync('src', { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => read(`src/${name}`).replace(/['`] \+\s+['`]/g, ''))
    .join('')
    .replaceAll("\\'", "'");
  const quoted = ['troubleshooting', 'migrating'].flatMap((name) =>
    read(`docs/guides/${name}.md`).match(/(?<=\*\*`)[^`]+(?=`\*\*)/g),
  );
  expect(quoted.flatMap((message) => message.split(/ ?… ?/)).filter((words) => !source.includes(words))).toEqual([]);
});
