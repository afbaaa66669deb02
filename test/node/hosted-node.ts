import { rmSync } from 'node:fs';
import { MongoClient } from 'mongodb';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { openSingle } from '../../src/daemon/backbone/single.js';
import { DataDirectory } from '../../src/daemon/data-directory.js';
import { Dispatcher } from '../../src/daemon/dispatcher.js';
import { Gateway } from '../../src/daemon/requests/gateway.js';
import { systemClock } from '../../src/daemon/system/system-clock.js';
import { Listener } from '../../src/daemon/wire/listener.js';
import { Engine } from '../../src/engine/engine.js';
import { scratchDirectory } from '../support/node.js';
import { storageThreadOf } from '../support/storage-thread.js';

export const CLUSTER_ID = '00000000000000AA';

/** The most that one tick adds to the cluster's elapsed time. */
const STEP_MS = 2000;

/** Runs by itself like the system's clock, and can also be pushed ahead. */
class HurriedClock {
  wallErrorMs = 0;
  #skippedMs = 0;
  #timers = new Set();
  turn = systemClock.turn;
  wallMs = () => Date.now() + this.#skippedMs + this.wallErrorMs;
  monotonicMs = () => performance.now() + this.#skippedMs;

  after(delayMs, action) {
    const cancel = () => {
      stopTimer();
      this.#timers.delete(timer);
    };
    const fire = () => {
      cancel();
      action();
    };
    const timer = { dueMs: this.monotonicMs() + delayMs, fire };
    const stopTimer = systemClock.after(delayMs, fire);
    this.#timers.add(timer);
    return cancel;
  }

  skip(ms) {
    this.#skippedMs += ms;
    for (const timer of [...this.#timers]) if (timer.dueMs <= this.monotonicMs()) timer.fire();
  }
}

/** A node in the test's own process, reached through the driver, for what takes minutes on a real clock. */
export async function hostedNode(dataDir = scratchDirectory(), onStorageThread = setImmediate) {
  const clock = new HurriedClock();
  const log = pino({ level: 'warn' });
  const directory = new DataDirectory(dataDir);
  const backbone = openSingle(directory.journalPath);
  const listener = await Listener.open('127.0.0.1', 0);
  const address = `127.0.0.1:${listener.port}`;
  const engine = new Engine({
    ...backbone,
    openStorageThread: storageThreadOf(onStorageThread),
    address,
    directory: directory.statePath,
    newClusterId: CLUSTER_ID,
    clock,
    log,
  });
  const gateway = new Gateway({ engine, backbone, directory, version: '0', testCommands: false, log });
  const client = new MongoClient(`mongodb://${address}`);
  onTestFinished(async () => {
    await client.close();
    engine.close();
    listener.close();
    gateway.close();
    await backbone.close();
    directory.release();
    rmSync(directory.path, { recursive: true, force: true });
  });
  await engine.start();
  listener.serve(new Dispatcher(gateway));

  /** Lets at least this much time pass, tick by tick. */
  async function pass(ms) {
    const { state, replica } = engine.core;
    for (const untilMs = state.head.elapsedMs + ms; state.head.elapsedMs < untilMs; await clock.turn()) {
      const ticked = replica.appliedPosition.reached(state.head.applied.position + 1);
      clock.skip(STEP_MS);
      await ticked;
    }
  }
  return { client: await client.connect(), engine, clock, pass, dataDir: directory.path };
}
