import { Long, UUID } from 'bson';
import { expect, test, vi } from 'vitest';
import { Doc } from '../../src/engine/base/bson/document.js';
import { Operation } from '../../src/engine/base/time/operation.js';
import { send } from './clients/link.js';
import { inWorld } from './world/run.js';

/** Two nodes. The leader has a transaction open that holds the lock of `_id` 0, and the test writes through the other. */
const withLockedDocument = (play) =>
  inWorld({ seed: 1, deadlineMs: 60_000, layout: { size: 2 } }, async (world) => {
    const [leader, gateway] = world.hosts;
    for (const host of world.hosts) {
      host.start(host === leader);
      await world.until(() => host.dispatcher);
    }
    await send(world, leader, { create: 'c' });
    const transaction = { lsid: { id: new UUID() }, txnNumber: Long.ONE, autocommit: false };
    await send(world, leader, { insert: 'c', documents: [{ _id: 0 }], ...transaction, startTransaction: true });
    const { core, writes } = gateway.engine;
    await core.barrier();
    const ask = vi.spyOn(core.links, 'ask');
    await play({
      leader,
      insert(_id, { operation = new Operation(core.scheduler), padding = '' } = {}) {
        const statements = [{ kind: 'insert', document: Doc.from({ _id, padding }) }];
        return writes.write({ namespace: 'sim.c', statements, ordered: true }, operation);
      },
      operation: (timeoutMs) => new Operation(core.scheduler, timeoutMs),
      commit: () => send(world, leader, { commitTransaction: 1, ...transaction, $db: 'admin' }),
      batchSizes: () => ask.mock.calls.flatMap(([, { name }, request]) => (name === 'write' ? request.length : [])),
    });
  });

test('small writes share a call, in which one that waits for a lock holds up no other', () =>
  withLockedDocument(async ({ insert, commit, batchSizes }) => {
    const [blocked, ...others] = [0, 1, 2, 3].map((_id) => insert(_id));
    others.push(insert(4, { padding: 'x'.repeat(20_000) }));
    expect(await Promise.all(others)).toMatchObject(Array(4).fill({ matched: 1, errors: [] }));
    await commit();
    expect((await blocked).errors.map((error) => error.get('code'))).toEqual([11000]);
    expect(batchSizes()).toEqual([1, 4]);
  }));

test('a write that is killed or out of time fails alone', () =>
  withLockedDocument(async ({ insert, operation }) => {
    const killed = operation();
    const writes = [insert(0, { operation: killed }), insert(0, { operation: operation(200) }), insert(1)];
    const outcomes = Promise.allSettled(writes);
    await writes[2];
    killed.kill();
    expect((await outcomes).map(({ value, reason }) => value?.matched ?? reason.codeName)).toEqual([
      'Interrupted',
      'MaxTimeMSExpired',
      1,
    ]);
  }));

test('when the leader dies, the gateway runs what is left of a batch', () =>
  withLockedDocument(async ({ insert, leader }) => {
    const [blocked, other] = [insert(0), insert(1)];
    await other;
    leader.crash();
    leader.start();
    expect(await blocked).toMatchObject({ matched: 1, errors: [] });
  }));
