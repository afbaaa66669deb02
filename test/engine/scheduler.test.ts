import { describe, expect, test } from 'vitest';
import { systemClock } from '../../src/daemon/system/system-clock.js';
import { Deferred } from '../../src/engine/base/structures/deferred.js';
import { Operation } from '../../src/engine/base/time/operation.js';
import { Scheduler } from '../../src/engine/base/time/scheduler.js';

/** Real turns of the event loop, with time that passes only when a test says so. */
function setUp() {
  const time = { nowMs: 0 };
  const clock = { ...systemClock, monotonicMs: () => time.nowMs };
  const failures: string[] = [];
  return { time, clock, failures, scheduler: new Scheduler(clock, (job) => failures.push(job)) };
}

describe('work that yields', () => {
  test('resumes one long piece in each turn, in order of arrival', async () => {
    const { time, clock, scheduler } = setUp();
    const resumed: number[] = [];
    const work = Array.from({ length: 20 }, async (_, number) => {
      await scheduler.yield();
      resumed.push(number);
      time.nowMs += 5;
    });
    for (let seen = 0; resumed.length < 20; seen = resumed.length) {
      await clock.turn();
      expect(resumed.length - seen).toBeLessThanOrEqual(1);
    }
    await Promise.all(work);
    expect(resumed).toEqual([...Array(20).keys()]);
  });

  test('resumes many short pieces in one turn', async () => {
    const { clock, scheduler } = setUp();
    let resumedCount = 0;
    for (let count = 0; count < 640; count++) void scheduler.yield().then(() => resumedCount++);
    let turns = 0;
    for (; resumedCount < 640; turns++) await clock.turn();
    expect(turns).toBeLessThan(15);
  });

  test('includes a new request, once others have used up the turn', () => {
    const { time, scheduler } = setUp();
    const mustPause = Array.from({ length: 100 }, () => {
      const operation = new Operation(scheduler);
      time.nowMs += 1;
      return operation.mustPause;
    });
    expect(mustPause.indexOf(true)).toBe(15);
    expect(mustPause.lastIndexOf(false)).toBe(14);
  });
});

describe('an operation', () => {
  test('stops waiting when it is killed', async () => {
    const operation = new Operation(setUp().scheduler);
    const waiting = operation.wait(new Deferred().promise);
    operation.kill();
    await expect(waiting).rejects.toMatchObject({ codeName: 'Interrupted' });
    await expect(operation.pause()).rejects.toMatchObject({ codeName: 'Interrupted' });
  });

  test('stops waiting at its deadline', async () => {
    const operation = new Operation(setUp().scheduler, 1);
    await expect(operation.finish(new Deferred().promise)).rejects.toMatchObject({ codeName: 'MaxTimeMSExpired' });
  });
});

describe('a background job', () => {
  test('neither waits for another nor fails with it, and never overlaps itself', async () => {
    const { scheduler, failures } = setUp();
    const runs = { stuck: 0, sound: 0 };
    scheduler.every(1, 'all', () => {
      scheduler.start('stuck', () => ++runs.stuck && new Deferred().promise);
      scheduler.start('failing', () => Promise.reject(new Error()));
      scheduler.start('sound', () => runs.sound++);
    });
    await expect.poll(() => runs.sound).toBeGreaterThan(3);
    scheduler.stop();
    expect(runs.stuck).toBe(1);
    expect(new Set(failures)).toEqual(new Set(['failing']));
  });

  test('runs early when it is hurried', async () => {
    const { scheduler } = setUp();
    const ran = new Deferred<string>();
    scheduler.every(3_600_000, 'rare', () => ran.resolve('ran')).hurry(0);
    expect(await ran.promise).toBe('ran');
    scheduler.stop();
  });
});
