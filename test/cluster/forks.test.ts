import { cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { testBackbone, testDirectory } from '../support/backbone.js';

const append = ({ journal }, text) => vi.waitFor(() => journal.append(Buffer.from(text)), 30_000);

function follow({ journal }) {
  const seen = new Set();
  const deliver = (entries) => entries.map(({ record }) => seen.add(record.toString()));
  journal.follow(
    { position: 0, revision: 0 },
    { deliver, stranded: () => seen.add('stranded'), failed: (error) => seen.add(error.message) },
  );
  return seen;
}

/** A stopped cluster of three, whose founder's directory has been put back as it was when there were this many nodes. */
async function withOldImage(sizeAtImage) {
  const nodes = [await testBackbone()];
  const grow = async (size) => {
    while (nodes.length < size) nodes.push(await testBackbone({ joinToken: (await nodes[0].invite(60)).token }));
  };
  const [{ dataDir }, image] = [nodes[0], testDirectory()];
  await grow(sizeAtImage);
  await nodes[0].close();
  cpSync(dataDir, image, { recursive: true });
  nodes[0] = await testBackbone({ dataDir });
  await grow(3);
  await append(nodes[1], 'real');
  for (const node of nodes) await node.close();
  rmSync(dataDir, { recursive: true });
  cpSync(image, dataDir, { recursive: true });
  return nodes.map((node) => ({ dataDir: node.dataDir }));
}

test.each([1, 2])(
  'an image from when there were %i nodes stops, keeps its files, and leaves the others be',
  async (size) => {
    const [old, ...rest] = await withOldImage(size);
    const fork = await testBackbone(old);
    await append(fork, 'fork');

    const others = await Promise.all(rest.map(testBackbone));
    const followed = others.map(follow);
    expect((await fork.expelled).message).toMatch(/old image of n1's disk, and has forked the cluster/);
    await append(others[0], 'later');
    for (const seen of followed) await expect.poll(() => [...seen]).toEqual(['real', 'later']);
    await fork.close();
    await expect(testBackbone(old)).rejects.toThrow(/has forked the cluster/);
    expect(existsSync(join(old.dataDir, 'etcd/data/member/wal'))).toBe(true);
  },
);
