import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { User } from '../cli/run.js';
import { TestNode } from '../support/node.js';
import { examplesOf, start } from './examples.js';

const read = (path) => readFileSync(path, 'utf8');
const pages = readdirSync('docs', { recursive: true })
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);
const linksOf = (page) => [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)];
const withoutClock = (line) => line.replace(/^(\S+ )?\d\d:\d\d:\d\d/, '').trimEnd();

test("the README's quick start prints the event that it shows", async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.dispose());
  const { code, output } = examplesOf('../README.md').find(({ code }) => code.includes('import shop.orders'));
  const script = `cd '${process.cwd()}'\n${code}`;

  const ended = await new User(node.uri).shellInTerminal(script).ended;
  expect(ended.code, ended.stdout).toBe(0);
  const screen = stripVTControlCharacters(ended.stdout).split(/[\r\n]+/);
  expect(output).toHaveLength(4);
  expect(screen.map(withoutClock)).toEqual(expect.arrayContaining(output.map(withoutClock)));
});

test('the transfer of the transactions page moves the money', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.dispose());
  const client = await node.connect();
  const accounts = client.db('bank').collection('accounts');
  await accounts.insertMany(['a', 'b'].map((_id) => ({ _id, balance: 10 })));
  await start(examplesOf('reference/transactions.md')[0].code, { client, accounts }).finished;
  expect((await accounts.find().toArray()).map(({ balance }) => balance)).toEqual([0, 20]);
});

test('the README lists every page', () => {
  expect(linksOf('README.md').map(([, path]) => path)).toEqual(expect.arrayContaining(pages));
});

test('every link leads to a file, and to a heading in it', () => {
  const anchorsOf = (path) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = ['README.md', ...pages].flatMap((page) =>
    linksOf(page)
      .filter(([, file, anchor]) => {
        const path = file ? join(dirname(page), file) : page;
        return !existsSync(path) || (anchor && !anchorsOf(path).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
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

test('the messages that the troubleshooting page quotes are in the source', () => {
  const source = readdirSync('src', { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => read(`src/${name}`).replace(/['`] \+\s+['`]/g, ''))
    .join('');
  const quoted = read('docs/guides/troubleshooting.md').match(/(?<=^\| `)[^`]+/gm);
  expect(quoted.flatMap((message) => message.split('…')).filter((words) => !source.includes(words))).toEqual([]);
});
