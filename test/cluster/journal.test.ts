import { randomBytes } from 'node:crypto';
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { testBackbone } from '../support/backbone.js';
import { TestEtcd } from '../support/etcd.js';

const BEGINNING = { position: 0, revision: 0 };

function follow(journal, after = BEGINNING) {
  const seen = { entries: [], end: undefined };
  journal.follow(after, {
    deliver: (entries) => seen.entries.push(...entries),
    stranded: () => Object.assign(seen, { end: 'stranded' }),
    failed: (error) => Object.assign(seen, { end: error.message }),
  });
  return seen;
}

/** An append may be stored twice, so only the first copy of each record counts. */
const textsOf = ({ entries }) => [...new Set(entries.map(({ record }) => record.toString()))];

async function journalOnExternalEtcd({ flags = [], base = 0 } = {}) {
  const etcd = await TestEtcd.start({ flags });
  onTestFinished(() => etcd.dispose());
  const { journal } = await testBackbone({ etcd: { urls: [etcd.url] }, base });
  return { etcd, journal };
}

test("positions carry on from the founder's own journal", async () => {
  const { journal } = await journalOnExternalEtcd({ base: 41 });
  expect(await journal.barrier()).toBe(41);
  const seen = follow(journal, { position: 41, revision: 0 });
  const tooOld = follow(journal, { position: 40, revision: 0 });

  await journal.append(Buffer.from('first'));

  expect(await journal.barrier()).toBeGreaterThanOrEqual(42);
  await expect.poll(() => seen.entries[0]).toMatchObject({ position: 42, record: Buffer.from('first') });
  expect(tooOld).toEqual({ entries: [], end: 'stranded' });
});

test('a backlog of many megabytes arrives whole, and a trim strands only those behind it', async () => {
  const { journal } = await journalOnExternalEtcd();
  for (let n = 0; n < 300; n++) await journal.append(Buffer.alloc(journal.recordBytesMax, `${n},`));
  const head = await journal.barrier();

  const all = follow(journal);
  await expect.poll(() => all.entries.length).toBeGreaterThanOrEqual(head);
  expect(all.entries.map(({ position }) => position)).toEqual(all.entries.map((_, index) => index + 1));
  expect(textsOf(all).map((text) => Number.parseInt(text, 10))).toEqual([...Array(300).keys()]);

  await journal.trim(all.entries[279]);
  const behind = follow(journal, all.entries[100]);
  const level = follow(journal, all.entries[279]);
  await expect.poll(() => behind).toEqual({ entries: [], end: 'stranded' });
  await expect.poll(() => level.entries[0]?.position).toBe(281);
});

test('a follower rides out a restart of etcd', async () => {
  const { etcd, journal } = await journalOnExternalEtcd();
  const seen = follow(journal);
  await journal.append(Buffer.from('before'));
  await etcd.stop();
  await etcd.start();
  await journal.append(Buffer.from('after'));
  await expect.poll(() => textsOf(seen)).toEqual(['before', 'after']);
});

test('a wiped etcd fails its followers, and takes no record', async () => {
  const { etcd, journal } = await journalOnExternalEtcd();
  const seen = follow(journal);
  await etcd.stop();
  rmSync(etcd.dataDir, { recursive: true });
  await etcd.start();

  await expect.poll(() => seen.end).toMatch(/does not hold this cluster's journal/);
  await expect(journal.append(Buffer.from('stray'))).rejects.toThrow(/does not hold/);
  expect(await etcd.connection.call('Range', { key: '\0', rangeEnd: '\0' }, 5000)).toMatchObject({ count: '0' });
});

test('an etcd that went back in time fails its followers', async () => {
  const { etcd, journal } = await journalOnExternalEtcd();
  const backup = join(etcd.directory, 'backup');
  await etcd.stop();
  cpSync(etcd.dataDir, backup, { recursive: true });
  await etcd.start();
  const seen = follow(journal);
  await journal.append(Buffer.from('lost'));
  await expect.poll(() => textsOf(seen)).toEqual(['lost']);

  await etcd.stop();
  rmSync(etcd.dataDir, { recursive: true });
  cpSync(backup, etcd.dataDir, { recursive: true });
  await etcd.start();

  await expect.poll(() => seen.end).toMatch(/has lost writes/);
});

test('a full etcd still answers barriers, and takes records again once they can be trimmed', async () => {
  const { journal } = await journalOnExternalEtcd({ flags: [`--quota-backend-bytes=${2 * 1024 * 1024}`] });
  const seen = follow(journal);
  // Noise, because records are compressed.
  const record = randomBytes(journal.recordBytesMax);
  const fill = async () => {
    for (let n = 0; n < 5000; n++) await journal.append(record);
  };
  await expect(fill()).rejects.toThrow(/database space exceeded/);

  const head = await journal.barrier();
  await expect.poll(() => seen.entries.length).toBeGreaterThanOrEqual(head);
  await journal.trim(seen.entries.at(-1));

  await expect.poll(() => journal.append(Buffer.from('room')).then(() => 'appended')).toBe('appended');
});

test('every node sees one order while each member of etcd in turn is frozen, then killed', async () => {
  const founder = await testBackbone();
  const joiner = async () => testBackbone({ joinToken: (await founder.invite(60)).token });
  // Both at once, though etcd takes one learner at a time.
  const nodes = [founder, ...(await Promise.all([joiner(), joiner()]))];
  const seen = nodes.map(({ journal }) => follow(journal));
  const sent = [];
  const appendThroughEach = async () => {
    await Promise.all(
      nodes.map(({ journal }) => {
        const text = `record ${sent.push(`record ${sent.length + 1}`)}`;
        return expect.poll(() => journal.append(Buffer.from(text)).then(() => true)).toBe(true);
      }),
    );
    for (const follower of seen) await expect.poll(() => textsOf(follower).sort()).toEqual(sent.toSorted());
  };

  await appendThroughEach();
  for (const { dataDir } of nodes) {
    const pid = Number(readFileSync(join(dataDir, 'etcd/pid'), 'utf8'));
    process.kill(pid, 'SIGSTOP');
    await appendThroughEach();
    process.kill(pid, 'SIGKILL');
  }

  // Only restarted members are left by now.
  await appendThroughEach();
  const length = Math.min(...seen.map(({ entries }) => entries.length));
  for (const { entries } of seen) expect(entries.slice(0, length)).toEqual(seen[0].entries.slice(0, length));
});
