import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Run, User } from '../cli/run.js';
import { examplesOf } from '../docs/examples.js';
import { filesUnder } from '../node/harness.js';
import { scratchDirectory } from '../support/node.js';

describe.runIf(process.platform === 'linux')('with nothing on PATH, the single executable', () => {
  const folder = scratchDirectory();
  const executable = join(folder, 'tesela');

  beforeAll(() => {
    const printed = execFileSync(process.execPath, ['scripts/binary/build.js', executable], { encoding: 'utf8' });
    expect(printed.trim().split('\n').at(-1)).toBe(executable);
    chmodSync(folder, 0o755);
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  /** Someone who has the executable and nothing else. */
  class Operator extends User {
    start(...args) {
      return new Run(executable, args, { cwd: this.home, env: { ...this.env, PATH: '' }, ...this.identity });
    }

    async startNode(name, ...flags) {
      const node = this.start('start', '--data-dir', name, '--port', '0', ...flags);
      await Promise.race([node.says('\n', 'stdout'), node.ended.then(({ stderr }) => expect.fail(stderr))]);
      this.env.TESELA_URI ||= node.stdout.trim();
      return node;
    }

    inTerminalWithoutPath(lines) {
      return this.shellInTerminal(`PATH=; ${lines.replaceAll('bin/tesela.js', executable)}`);
    }
  }

  test('runs the quick start and top', async () => {
    const operator = new Operator('');
    await operator.startNode('data');
    const { code } = examplesOf('../README.md').find((example) => example.code.includes('import shop.orders'));
    const quickStart = await operator.inTerminalWithoutPath(code).ended;
    expect(quickStart).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Imported 1 document.*insert.*placed/s),
    });

    const top = await operator.inTerminalWithoutPath('exec bin/tesela.js top').says('q quits', 'stdout');
    expect(top.stdout).toMatch(/healthy.*shop\.orders/s);
  });

  test('has the data of collations, and the libraries that are loaded late', async () => {
    const operator = new Operator('');
    const node = await operator.startNode('data', '--metrics-port', '0');
    const client = await MongoClient.connect(operator.env.TESELA_URI);
    onTestFinished(() => client.close());
    const places = client.db('shop').collection('places');
    await places.createIndex({ name: 1 }, { unique: true, collation: { locale: 'es', strength: 1 } });
    await places.insertOne({ name: 'Ávila' });

    await expect(places.insertOne({ name: 'avila' })).rejects.toMatchObject({ code: 11000 });
    expect(await (await fetch(/"url":"(.*?)"/.exec(node.stderr)[1])).text()).toContain('tesela_ready 1');
  });

  test('forms a cluster of three with its own etcd', async () => {
    const operator = new Operator('');
    const nodes = [await operator.startNode('n1', '--cluster')];
    for (const name of ['n2', 'n3']) {
      nodes.push(await operator.startNode(name, '--join', (await operator.json('node', 'invite')).token));
    }
    const roles = async () => (await operator.json('node', 'list')).nodes.map(({ state, etcd }) => `${state} ${etcd}`);
    await expect.poll(roles, { timeout: 90_000 }).toEqual(['live voter', 'live voter', 'live voter']);

    expect(await operator.run('verify', '--duration', '2s')).toMatchObject({ code: 0 });
    expect(await Promise.all(nodes.map((node) => node.stop('SIGTERM')))).toMatchObject(nodes.map(() => ({ code: 0 })));
  });

  test('says what the package says, and has its licences', async () => {
    const [operator, user] = [new Operator(''), new User('')];
    for (const args of [['--help'], ['help', 'op', 'list'], ['stat'], ['completion', 'bash'], ['--version']]) {
      expect(await operator.run(...args)).toEqual(await user.run(...args));
    }
    const titles = (await operator.run('--licenses')).stdout.match(/(?<=^={80}\n)\S+/gm);
    expect(titles).toEqual(expect.arrayContaining(['Node.js', 'etcd', 'better-sqlite3', 'lz4-napi', 'ink', 'mongodb']));
  });

  test('loads nothing from a cache that others can write to', async () => {
    const operator = new Operator('');
    operator.env.TMPDIR = operator.home;
    const cache = join(operator.home, '.cache/tesela');
    mkdirSync(cache, { recursive: true });
    chmodSync(cache, 0o777);
    await operator.startNode('data');

    expect(readdirSync(cache)).toEqual([]);
  });

  test.runIf(process.getuid() === 0)("runs as a service's nameless user, on what root has restored", async () => {
    const root = new Operator('');
    await root.startNode('data');
    await root.inTerminalWithoutPath(`echo '{"_id": 1}' | bin/tesela.js import shop.orders`).ended;
    await root.json('backup', 'backup');
    const service = new Operator('');
    service.identity = { uid: 61_234, gid: 61_234 };
    Object.assign(service.env, { HOME: '/', TMPDIR: service.home });
    const dataDir = join(service.home, 'data');
    mkdirSync(dataDir);
    for (const path of [service.home, dataDir]) chownSync(path, 61_234, 61_234);
    expect(await root.run('restore', 'backup', '--data-dir', dataDir)).toMatchObject({ code: 0 });

    expect(new Set(filesUnder(dataDir).map((path) => statSync(path).uid))).toEqual(new Set([61_234]));
    await service.startNode(dataDir);
    expect(await service.run('find', 'shop.orders')).toMatchObject({ code: 0, stdout: '{"_id":1}\n' });
  });
});
