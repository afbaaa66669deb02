import assert from 'node:assert';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BSON } from 'bson';
import { openSingle } from '../../src/daemon/backbone.js';
import { DataDirectory } from '../../src/daemon/data-directory.js';
import { Dispatcher } from '../../src/daemon/requests/dispatcher.js';
import { Gateway } from '../../src/daemon/requests/gateway.js';
import { systemClock } from '../../src/daemon/system-clock.js';
import { Doc } from '../../src/engine/bson/document.js';
import { validateDocument } from '../../src/engine/bson/validate.js';
import { toTimestamp } from '../../src/engine/cluster-time.js';
import { Engine } from '../../src/engine/engine.js';
import { COMMAND_DEPTH_MAX } from '../../src/engine/limits.js';
import { Operation } from '../../src/engine/operation.js';
import { Queries } from '../../src/engine/reads/queries.js';
import { Snapshot } from '../../src/engine/reads/snapshot.js';

export const toDoc = (object) => Doc.read(Buffer.from(BSON.serialize(object)));

export const checkWellFormed = (bytes) =>
  assert.equal(validateDocument(bytes, 0, bytes.length, 2 * COMMAND_DEPTH_MAX), bytes.length);

/** A node in this process, on real files, so that the memory cap is its own. */
export class Subject {
  dataDir = mkdtempSync(join(tmpdir(), 'tesela-fuzz-'));
  /** What the node took for bugs of its own, and whatever halted it. */
  faults = [];
  /** Logged in as nobody, which is enough while there are no users. */
  connection = { id: 0, isLoopback: true };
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
      await subject.#crash();
      await subject.#start();
      assert.deepEqual(await subject.contents(), stored);
      subject.checkSound();
    } finally {
      await subject.#crash();
      rmSync(subject.dataDir, { recursive: true });
    }
  }

  checkSound() {
    if (this.faults.length > 0) throw this.faults[0];
  }

  /** A command that must succeed. */
  async run(command) {
    const { document } = await this.dispatcher.answer(toDoc(command), this.connection);
    const reply = BSON.deserialize(document.toBytes());
    assert.equal(reply.ok, 1, reply.errmsg);
    return reply;
  }

  /** Every document by namespace, and every event, in hex. */
  async contents() {
    const { core } = this.engine;
    const queries = new Queries(core, new Snapshot(core), new Operation(core.clock));
    const contents = new Map();
    const keep = (name, documents) => {
      for (const document of documents) checkWellFormed(document.toBytes());
      contents.set(name, [...(contents.get(name) ?? []), ...documents.map((each) => each.toBytes().toString('hex'))]);
    };
    for (const { namespace } of core.state.catalog.list().filter(({ view }) => !view)) {
      for await (const batch of queries.find(namespace, { filter: Doc.EMPTY })) keep(namespace, batch);
    }
    const { oldestTime } = core.replica.history;
    const startAtOperationTime = toTimestamp(oldestTime);
    const options = Doc.from({ allChangesForCluster: true, showExpandedEvents: true, startAtOperationTime });
    const stream = await this.engine.openStream('admin.', [Doc.from({ $changeStream: options })], {});
    for (let batch = await stream.next(1000, 1); batch.events.length > 0; batch = await stream.next(1000, 1)) {
      keep('events', batch.events);
    }
    return contents;
  }

  async #start() {
    const log = { info() {}, warn() {}, error: ({ err }) => this.faults.push(err) };
    const directory = new DataDirectory(this.dataDir);
    const backbone = openSingle(directory.journalPath);
    const clock = systemClock;
    const engine = new Engine({
      ...backbone,
      address: '',
      directory: directory.statePath,
      newClusterId: '00000000000000AA',
      clock,
      log,
    });
    const gateway = new Gateway({ engine, backbone, directory, version: '0', testCommands: false, log });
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
