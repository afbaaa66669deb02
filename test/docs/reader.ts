import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { MongoClient } from 'mongodb';
import { expect, onTestFinished, vi } from 'vitest';
import { User } from '../cli/run.js';
import { EXECUTABLE, TestNode } from '../support/node.js';
import { examplesOf, isWalked, markOf, start } from './examples.js';
import { compare } from './screen.js';

/** The manual's nodes serve clients on these ports, and a node of a cluster also listens at these distances. */
const SHOWN_PORTS = [27017, 27018, 27019];
const PORT_OFFSETS = [0, 1000, 2000, 3000];

const CTRL_C = '\x03';
const PATIENCE = { timeout: 60_000, interval: 100 };

async function isFree(port) {
  const server = createServer().listen(port, '127.0.0.1');
  return once(server, 'listening').then(
    () => once(server.close(), 'close'),
    () => false,
  );
}

/** Three neighbouring ports that are free, with those that a cluster derives from them. */
async function choosePorts() {
  for (;;) {
    const first = randomInt(10_000, 20_000);
    const ports = SHOWN_PORTS.map((_, at) => first + at);
    const needed = ports.flatMap((port) => PORT_OFFSETS.map((offset) => port + offset));
    if ((await Promise.all(needed.map(isFree))).every(Boolean)) return ports;
  }
}

/**
 * Someone who follows pages of the manual from top to bottom. They type each `sh` block into a terminal, run each
 * `js` block with the driver, and expect what the page shows.
 */
export class Reader {
  user;
  ports;
  nodes = [];
  /** What the `js` blocks have as `client`. */
  client;
  /** Pairs of a text in the page and what is typed in its place. */
  replacements = [];
  /** The examples that keep running, the latest last. */
  #running = [];
  #blockCount = 0;

  static async arrive() {
    const reader = new Reader();
    reader.ports = await choosePorts();
    reader.user = new User(reader.uri);
    const bin = join(reader.user.home, 'bin');
    mkdirSync(bin);
    for (const name of ['tesela', 'tesela.js']) {
      reader.write(`bin/${name}`, `#!/bin/sh\nexec '${process.execPath}' '${EXECUTABLE}' "$@"\n`);
    }
    Object.assign(reader.user.env, {
      PATH: [bin, process.env.PATH].join(':'),
      TESELA_PORT: String(reader.ports[0]),
      TESELA_ETCD: process.env.TESELA_ETCD,
    });
    reader.write('.variables', '');
    // A driver connects when it is first used, so the page may be the one that starts the node.
    reader.client = reader.connect(reader.uri);
    return reader;
  }

  get uri() {
    return `mongodb://127.0.0.1:${this.ports[0]}`;
  }

  get orders() {
    return this.client.db('shop').collection('orders');
  }

  /** What the latest example that keeps running has printed so far. */
  get screen() {
    return this.#running.at(-1).screen();
  }

  /** Starts the node that a page takes for granted, or with an index the one on the next ports. */
  async startNode(index = 0) {
    const node = Object.assign(new TestNode(), { port: this.ports[index] });
    this.nodes.push(node);
    onTestFinished(async () => {
      // A client with an open stream would wait long for a node that has gone.
      await this.client.close();
      await node.dispose();
    });
    return node.start();
  }

  connect(uri) {
    const client = new MongoClient(uri);
    onTestFinished(() => client.close());
    return client;
  }

  read(name) {
    return readFileSync(join(this.user.home, name), 'utf8');
  }

  write(name, text) {
    writeFileSync(join(this.user.home, name), text, { mode: 0o700 });
  }

  /**
   * @param before What the page leaves to its reader, by some words of the first example that needs it.
   * @param after What else must hold, by the same kind of key.
   * @param emptiesDatabase Whether each section starts without the database `shop`.
   */
  async follow(page, { before = {}, after = {}, emptiesDatabase = false } = {}) {
    const hooks = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    const runHooks = async (pending, example) => {
      for (const [words, hook] of pending)
        if (example.code.includes(words) && pending.delete(words)) await hook(example);
    };
    let section: string;
    for (const example of examplesOf(page).filter(isWalked)) {
      if (emptiesDatabase && example.section !== section) await this.client.db('shop').dropDatabase();
      section = example.section;
      if (example.marks.includes('after Ctrl-C')) await this.#running.pop().interrupt();
      await runHooks(hooks[0], example);
      await this.#perform(example);
      await runHooks(hooks[1], example);
    }
    expect(
      hooks.flatMap((pending) => [...pending.keys()]),
      'hooks that found no example',
    ).toEqual([]);
  }

  /** Types lines into a new terminal, which has the variables that earlier ones exported. */
  type(code) {
    const name = `.block-${++this.#blockCount}`;
    const saveVariables = /^export /m.test(code) ? 'export -p > .variables' : '';
    this.write(name, ['source .variables', 'set -eo pipefail', this.#adapt(code), saveVariables].join('\n'));
    const run = this.user.shellInTerminal(`exec bash ${name}`);
    const interrupt = () => {
      if (run.process.exitCode === null) run.process.stdin.on('error', () => {}).write(CTRL_C);
      return run.ended;
    };
    // Ctrl-C reaches all that the lines have started, which killing the terminal would not.
    onTestFinished(interrupt);
    return { screen: () => run.stdout, ended: run.ended, interrupt };
  }

  async #perform(example) {
    if (example.language === 'js') await this.#runProgram(example);
    else if (example.marks.includes('printed meanwhile')) await this.#waitToSee(this.#running.at(-1), example);
    else if (example.marks.includes('keeps running')) await this.#leaveRunning(example);
    else if (example.marks.includes('repeated until it prints this')) await this.#repeat(example);
    else await this.#runCommands(example);
  }

  async #runCommands(example) {
    const terminal = this.type(example.code);
    const { code, stdout } = await terminal.ended;
    expect(code, describe(example, stdout)).toBe(Number(markOf(example, 'exits with') ?? 0));
    this.#see(terminal, example);
  }

  #repeat(example) {
    return vi.waitFor(() => this.#runCommands(example), { ...PATIENCE, interval: 500 });
  }

  async #leaveRunning(example) {
    const terminal = this.type(example.code);
    this.#running.push(terminal);
    const ended = terminal.ended.then(({ stdout }) => expect.fail(`It ended: ${describe(example, stdout)}`));
    await Promise.race([this.#waitToSee(terminal, example), ended]);
  }

  async #runProgram(example) {
    const { client, orders } = this;
    // In mongosh a collection is a property of `db`, and the prompt awaits what is typed.
    const db = Object.assign(client.db('shop'), { orders });
    const code = this.#adapt(example.code)
      .replace(/^import .*/, '')
      .replace(/^\(async/m, 'await $&');
    const streamIds = async () => (await db.admin().command({ teselaStreams: 1 })).streams.map(({ id }) => id);
    const earlier = example.marks.includes('keeps running') && (await streamIds());

    // The braces let an example declare its own `client`.
    const { printed, finished } = start(`{${code}}`, { MongoClient, client, db, orders });
    if (!earlier) {
      await finished;
      expect(printed, example.code).toEqual(example.output);
      return;
    }
    // Such a loop ends with an error when its collection is dropped or its client is closed.
    finished.catch((error) => printed.push(error.message));
    this.#running.push({ screen: () => printed.join('\n') });
    await vi.waitUntil(async () => (await streamIds()).some((id) => !earlier.includes(id)), PATIENCE);
  }

  #waitToSee(terminal, example) {
    return vi.waitFor(() => this.#see(terminal, example), PATIENCE);
  }

  #see(terminal, example) {
    const { missing, copied } = compare(
      example.output.map((line) => this.#adapt(line)),
      terminal.screen(),
    );
    expect(missing, describe(example, terminal.screen())).toBeUndefined();
    this.replacements.push(...copied.filter(([shown, real]) => shown !== real));
  }

  #adapt(code) {
    const ports = SHOWN_PORTS.map((shown, at) => [String(shown), String(this.ports[at])]);
    return [...this.replacements, ...ports].reduce((text, [shown, real]) => text.replaceAll(shown, real), code);
  }
}

const describe = ({ section, code }, screen) =>
  `under "${section}":\n${code}\nprinted:\n${stripVTControlCharacters(screen).replaceAll(/\r+\n?/g, '\n')}\n`;
