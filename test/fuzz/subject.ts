import assert from 'node:assert';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BSON, Timestamp } from 'bson';
import { openSingle } from '../../src/daemon/backbone/single.js';
import { DataDirectory } from '../../src/daemon/data-directory.js';
import { Dispatcher } from '../../src/daemon/dispatcher.js';
import { Gateway } from '../../src/daemon/requests/gateway.js';
import { systemClock } from '../../src/daemon/system/system-clock.js';
import { Doc } from '../../src/engine/base/bson/document.js';
import { validateDocument } from '../../src/engine/base/bson/validate.js';
import { CommandError } from '../../src/engine/base/errors.js';
import { COMMAND_DEPTH_MAX } from '../../src/engine/base/limits.js';
import { collectionOf, databaseOf } from '../../src/engine/base/namespace.js';
import { toTimestamp } from '../../src/engine/base/time/cluster-time.js';
import { Engine } from '../../src/engine/engine.js';
import { storageThreadOf } from '../support/storage-thread.js';

const OWNER = { id: 'local.owner', uuid: '', roles: ['admin.root'] };

export const toDoc = (object) => Doc.read(Buffer.from(BSON.serialize(object)));

export const checkWellFormed = (bytes) =>
  assert.equal(validateDocument(bytes, 0, bytes.length, 2 * COMMAND_DEPTH_MAX), bytes.length);

/** A node in this process, on real files, so that the memory cap is its own. */
export class Subject {
  dataDir = mkdtempSync(join(tmpdir(), 'tesela-fuzz-'));
  /** What the node took for bugs of its own, and whatever halted it. */
  faults = [];
  connection = { id: 0, isLoopback: true, login: { ...OWNER, digest: '' } };
  engine;
  dispatcher;
  #parts;

  /** Runs the work on a new node, and then checks that all it holds is whole, and the same after a crash. */
  static async survive(work) {
    const subject = new Subject();
    try {
      await subject.#start();
      await work(subject);
      await subject.engine.core.writer.control({ kind: 'configure', settings: {} });
      const stored = await subject.contents();
      await subject.restart();
      assert.deepEqual(await subject.contents(), stored);
      subject.checkSound();
    } finally {
      await subject.#crash();
      rmSync(subject.dataDir, { recursive: true });
    }
  }

  async restart() {
    await this.#crash();
    await this.#start();
  }

  checkSound() {
    if (this.faults.length > 0) throw this.faults[0];
  }

  /** The reply, whatever it says. */
  async ask(command) {
    return (await this.dispatcher.answer(toDoc(command), this.connection)).document;
  }

  async run(command) {
    const reply = await this.ask(command);
    assert.equal(reply.get('errmsg'), undefined);
    return reply;
  }

  /** All that a command's cursor has for now, in hex. */
  async drain(command) {
    const all = [];
    let cursor = (await this.run(command)).get('cursor');
    for (let batch = cursor.get('firstBatch'); batch.length > 0; batch = cursor.get('nextBatch')) {
      for (const document of batch) checkWellFormed(document.toBytes());
      all.push(...batch.map((document) => document.toBytes().toString('hex')));
      if (cursor.get('id') === 0n) break;
      const collection = collectionOf(cursor.get('ns'));
      cursor = (
        await this.run({
          getMore: cursor.get('id'),
          collection,
          maxTimeMS: 'find' in command ? 0 : 1,
          $db: command.$db,
        })
      ).get('cursor');
    }
    return all;
  }

  /** Every document by namespace, and every event. */
  async contents() {
    const { state, replica } = this.engine.core;
    const contents = new Map();
    for (const { namespace } of state.catalog.list().filter(({ view }) => !view)) {
      contents.set(namespace, await this.drain({ find: collectionOf(namespace), $db: databaseOf(namespace) }));
    }
    const { seconds: t, increment: i } = toTimestamp(replica.history.oldestTime);
    const $changeStream = {
      allChangesForCluster: true,
      showExpandedEvents: true,
      startAtOperationTime: new Timestamp({ t, i }),
    };
    return contents.set(
      'events',
      await this.drain({ aggregate: 1, pipeline: [{ $changeStream }], cursor: {}, $db: 'admin' }),
    );
  }

  async #start() {
    // A background job that fails is only warned of, but is as much a bug unless it was refused.
    const warn = ({ err }) => err && !(err instanceof CommandError) && this.faults.push(err);
    const log = { info() {}, warn, error: ({ err }) => this.faults.push(err) };
    const directory = new DataDirectory(this.dataDir);
    const backbone = openSingle(directory.journalPath);
    const clock = systemClock;
    const engine = new Engine({
      ...backbone,
      openStorageThread: storageThreadOf(setImmediate),
      address: '',
      directory: directory.statePath,
      newClusterId: '00000000000000AA',
      clock,
      log,
    });
    const gateway = new Gateway({ engine, backbone, directory, version: '0', testCommands: false, owner: OWNER, log });
    void engine.ended.then(({ kind, error }) => this.faults.push(error ?? new Error(kind)));
    this.engine = engine;
    this.dispatcher = new Dispatcher(gateway);
    this.#parts = { directory, backbone, gateway };
    await engine.start();
  }

  async #crash() {
    const { directory, backbone, gateway } = this.#parts;
    this.engine.close();
    gateway.close();
    await backbone.close();
    directory.release();
  }
}
