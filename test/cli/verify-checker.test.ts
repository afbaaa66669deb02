import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { check } from '../../src/cli/verify/checker/check.js';
import { Evidence, tokenOf } from '../../src/cli/verify/checker/evidence.js';

const token = (time, index = 0) => `${String(time).padStart(4, '0')}.${index}`;

/** A faultless run, built by hand, for each test to damage. */
class Run {
  evidence = new Evidence(token(0));
  events = [];
  #documents = new Map();
  #time = 0;

  constructor() {
    this.opening = this.commit({ 1: { balance: 50 }, 2: { balance: 50 } });
    this.first = this.commit({ 3: {} });
    this.counted = this.commit({ 3: {} });
    this.transfer = this.commit({ 1: { balance: 40 }, 2: { balance: 60 } });
    this.other = this.commit({ 4: {} });
    this.deletion = this.commit({ 4: null });
  }

  /** Several changes are a transaction. Null deletes. */
  commit(changes, outcome = 'acknowledged') {
    const entries = Object.entries(changes);
    const targets = entries.map(([id]) => `things/${id}`);
    const isTransaction = entries.length > 1;
    const write = this.evidence.begin(entries[0][1] ? { isTransaction, targets } : { deletes: targets[0] });
    const time = ++this.#time;
    const events = entries.map(([id, fields], index) => ({
      _id: { _data: token(time, index) },
      clusterTime: { t: 1, i: time },
      ns: { coll: 'things' },
      documentKey: { _id: Number(id) },
      ...(isTransaction && { lsid: 'session', txnNumber: time }),
      ...this.#change(Number(id), fields, write.id),
    }));
    this.events.push(...events);
    this.evidence.end(write, { is: outcome, changed: events.length });
    return { write, events, event: events[0], documents: [...this.#documents.values()] };
  }

  #change(_id, fields, by) {
    const before = this.#documents.get(_id);
    if (!fields) return this.#documents.delete(_id) && { operationType: 'delete' };
    const updatedFields = { ...fields, by, version: (before?.version ?? 0) + 1 };
    this.#documents.set(_id, { _id, ...before, ...updatedFields });
    return before
      ? { operationType: 'update', updateDescription: { updatedFields, removedFields: [] } }
      : { operationType: 'insert', fullDocument: { _id, ...updatedFields } };
  }

  read(documents, { isWhole = true, startedAt = this.evidence.now() } = {}) {
    this.evidence.reads.push({ startedAt, node: 'n1', collection: 'things', isWhole, documents });
  }

  stream(events, after = token(0), collection = undefined) {
    const reading = this.evidence.open('n2', after, collection);
    for (const event of events) this.evidence.deliver(reading, structuredClone(event));
    return reading;
  }

  lose(event) {
    this.events = this.events.filter((other) => other !== event);
  }

  /** Ends the run, reads its whole stream and names the guarantees that were breached. */
  breaches() {
    this.evidence.last = this.commit({ 99: {} }).write;
    this.stream(this.events.toSorted((a, b) => tokenOf(a).localeCompare(tokenOf(b))));
    return [...new Set(check(this.evidence).map(({ guarantee }) => guarantee))].sort();
  }
}

const withToken = (event, _data) => ({ ...event, _id: { _data } });
const untouched = { targets: ['things/7'] };

describe('passes', () => {
  test.each(
    Object.entries({
      'a faultless run': () => {},
      'a stream resumed inside a transaction': (run) => run.stream(run.events.slice(5), tokenOf(run.transfer.event)),
      'a stream on a collection with no events': (run) =>
        run.evidence.pass(run.stream([], token(0), 'quiet'), token(5)),
      'an unknown write that happened': (run) => run.commit({ 7: {}, 8: {} }, 'unknown'),
      'an unknown write that did not': (run) => run.evidence.begin(untouched),
      'an unknown write that landed after a later one': (run) => {
        Object.assign(run.commit({ 7: {} }, 'unknown').write, { startedAt: 0, endedAt: 0 });
      },
      'a refused write that left no trace': (run) => run.evidence.end(run.evidence.begin(untouched), { is: 'refused' }),
      'a read of the newest data': (run) => run.read(run.deletion.documents),
      'a read that began before later writes': (run) =>
        run.read(run.counted.documents, { startedAt: run.transfer.write.startedAt }),
    }),
  )('%s', (_, arrange) => {
    const run = new Run();
    arrange(run);
    expect(run.breaches()).toEqual([]);
  });
});

describe('catches', () => {
  test.each([
    [
      'two events swapped on one node',
      ['order'],
      (run) => run.stream([run.other.event, run.transfer.events[1]], tokenOf(run.transfer.event)),
    ],
    [
      'a batch token ahead of an undelivered event',
      ['order'],
      (run) => {
        const reading = run.stream([], token(1, 1));
        run.evidence.pass(reading, token(2, 9));
        run.evidence.deliver(reading, run.first.event);
      },
    ],
    ['cluster time going back', ['order'], (run) => Object.assign(run.other.event.clusterTime, { i: 1 })],
    [
      'nodes that disagree on an event',
      ['agreement', 'phantom', 'repeat', 'replay'],
      (run) => run.stream([{ ...run.first.event, wallTime: 1 }], token(1, 1)),
    ],
    [
      'nodes that disagree on a token',
      ['loss', 'phantom', 'repeat', 'replay'],
      (run) => run.stream([withToken(run.first.event, token(2, 1))], token(1, 1)),
    ],
    ['a resume that skips an event', ['loss'], (run) => run.stream([run.counted.event], token(1, 1))],
    [
      'an empty batch that skips an event',
      ['loss'],
      (run) => run.evidence.pass(run.stream([], token(1, 1)), token(2, 9)),
    ],
    ['an acknowledged write that no stream has', ['loss'], (run) => run.lose(run.counted.event)],
    [
      'a resume that repeats its own event',
      ['repeat'],
      (run) => run.stream([run.first.event], tokenOf(run.first.event)),
    ],
    ['an event delivered twice', ['repeat'], (run) => run.stream([run.first.event, run.first.event], token(1, 1))],
    [
      'an unknown write applied twice',
      ['repeat'],
      (run) => {
        const { write } = run.commit({ 3: {} }, 'unknown');
        run.commit({ 3: {} }, 'unknown').event.updateDescription.updatedFields.by = write.id;
      },
    ],
    ['a refused write in the stream', ['phantom'], (run) => run.commit({ 7: {} }, 'refused')],
    [
      'an event of no write',
      ['phantom'],
      (run) => Object.assign(run.commit({ 7: {} }, 'unknown').event.fullDocument, { by: 1000 }),
    ],
    ['a change to the wrong document', ['phantom'], (run) => Object.assign(run.first.write, untouched)],
    ["another collection's event", ['phantom'], (run) => run.stream([run.first.event], token(1, 1), 'quiet')],
    ['half of an unknown transaction', ['atomicity'], (run) => run.lose(run.commit({ 7: {}, 8: {} }, 'unknown').event)],
    [
      'a transaction at two cluster times',
      ['atomicity'],
      (run) => (run.commit({ 7: {}, 8: {} }).events[1].clusterTime.i += 0.5),
    ],
    ['a transaction without its number', ['atomicity'], (run) => delete run.transfer.event.txnNumber],
    [
      'an event inside a transaction',
      ['atomicity'],
      (run) => {
        const { event } = run.commit({ 7: {}, 8: {} }, 'unknown');
        const intruder = run.commit({ 9: {} }, 'unknown').event;
        Object.assign(intruder, { _id: { _data: `${tokenOf(event)}5` }, clusterTime: event.clusterTime });
      },
    ],
    [
      'a write ordered before an acknowledged one',
      ['real-time'],
      (run) => Object.assign(run.other.write, { startedAt: 0, endedAt: 0 }),
    ],
    [
      'a counter that repeats a value',
      ['lost-update'],
      (run) => run.counted.event.updateDescription.updatedFields.version--,
    ],
    [
      'a reply that differs from its event',
      ['lost-update'],
      (run) => Object.assign(run.counted.write.outcome, { returned: run.first.event.fullDocument }),
    ],
    [
      'a transfer that makes money',
      ['conservation'],
      (run) => run.transfer.event.updateDescription.updatedFields.balance++,
    ],
    ['a delete of what was never inserted', ['loss', 'replay'], (run) => run.lose(run.other.event)],
    [
      'stored data that the stream does not give',
      ['replay'],
      (run) => run.read(run.deletion.documents.with(0, { ...run.deletion.documents[0], extra: 1 })),
    ],
    ['a document missing from the data', ['replay'], (run) => run.read(run.deletion.documents.slice(1))],
    [
      'a document read twice',
      ['replay'],
      (run) => run.read([...run.deletion.documents, run.deletion.documents[0]], { startedAt: 0 }),
    ],
    [
      'a read of half a transfer',
      ['replay'],
      (run) => run.read([run.transfer.documents[0], run.counted.documents[1]], { isWhole: false, startedAt: 0 }),
    ],
    ['a read that misses an acknowledged write', ['stale-read'], (run) => run.read(run.other.documents)],
  ])('%s', (_, guarantees, damage) => {
    const run = new Run();
    damage(run);
    expect(run.breaches()).toEqual(guarantees);
  });

  test('any one event removed from a stream, repeated in it or moved', () => {
    const place = fc.nat(new Run().events.length - 2);
    const damages = fc.constantFrom(
      (events, at) => events.toSpliced(at, 1),
      (events, at, to) => events.toSpliced(to, 0, events[at]),
      (events, at, to) => events.toSpliced(at, 1).toSpliced(to === at ? to + 1 : to, 0, events[at]),
    );
    const property = fc.property(damages, place, place, (damage, at, to) => {
      const run = new Run();
      run.stream(damage(run.events, at, to));
      expect(run.breaches()).not.toEqual([]);
    });
    fc.assert(property, { seed: 1 });
  });
});

test('names the offending event', () => {
  const run = new Run();
  run.stream([run.counted.event], token(1, 1));
  run.breaches();
  expect(check(run.evidence)).toEqual([
    { guarantee: 'loss', message: expect.stringContaining('on n2'), events: [run.first.event] },
  ]);
});

describe('proves nothing', () => {
  const inconclusive = [expect.objectContaining({ guarantee: 'inconclusive' })];

  test('without writes', () => {
    expect(check(new Evidence(token(0)))).toEqual(inconclusive);
  });

  test.each([
    ['stops before the last write', (run) => run.stream(run.events.slice(0, -1))],
    ['starts after the first', (run) => run.stream(run.events.slice(1), tokenOf(run.events[0]))],
  ])('if the only stream %s', (_, read) => {
    const run = new Run();
    run.evidence.last = run.commit({ 99: {} }).write;
    read(run);
    expect(check(run.evidence)).toEqual(inconclusive);
  });
});
