import { expect, onTestFinished, test, vi } from 'vitest';
import { times } from '../node/harness.js';
import { send } from '../simulation/clients/link.js';
import { inWorld } from '../simulation/world/run.js';

test('through a node that holds nothing, a list of values and an array cost bytes in proportion to their length', () =>
  inWorld({ seed: 1, deadlineMs: 600_000, layout: { size: 2, gatewayAt: 1 } }, async (world) => {
    const [holder, gateway] = world.hosts;
    for (const host of world.hosts) host.start(host === holder);
    await world.until(() => world.hosts.every(({ dispatcher }) => dispatcher));
    const run = async (host, command) => {
      const reply = await send(world, host, command, 60_000);
      expect(reply, reply.errmsg).toMatchObject({ ok: 1 });
      return reply;
    };
    await run(holder, { createIndexes: 'items', indexes: ['n', 'tags'].map((name) => ({ name, key: { [name]: 1 } })) });
    await run(holder, { insert: 'items', documents: times(100, (at) => ({ _id: 50 * at, n: 50 * at })) });
    await run(holder, { insert: 'items', documents: [{ _id: -1, tags: times(5000, (at) => at) }] });

    const service = holder.engine.core.links.service;
    const { answer } = service;
    let bytes = 0;
    const answering = vi.spyOn(service, 'answer').mockImplementation(async (request) => {
      const reply = await answer(request);
      bytes += request.length + reply.length;
      return reply;
    });
    onTestFinished(() => answering.mockRestore());

    const values = times(5000, (at) => at);
    for (const [filter, count] of [
      [{ _id: { $in: values } }, 100],
      [{ n: { $in: values } }, 100],
      [{ n: { $in: values.slice(0, 500) } }, 10],
      [{ tags: { $gte: 0 } }, 1],
    ]) {
      bytes = 0;
      const { cursor } = await run(gateway, { find: 'items', filter, batchSize: 1000 });
      expect(cursor.firstBatch).toHaveLength(count);
      expect(bytes).toBeGreaterThan(0);
      expect(bytes).toBeLessThan(80 * values.length);
    }
  }));
