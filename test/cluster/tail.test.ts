import { EventEmitter } from 'node:events';
import fc from 'fast-check';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Tail } from '../../src/daemon/etcd/tail.js';

// A real etcd shows its watch bugs too rarely to test with, so this member commits them on demand.

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const RECORDS = 40;
const revisionOf = (version) => 3 * version;
const eventOf = (version) => ({
  kv: { version: String(version), modRevision: String(revisionOf(version)), value: Buffer.from([version]) },
});

/** Each watch sends its events in pairs, and spoils the next reply with the next fault until none is left. */
function faultyMember(faults) {
  const watch = ({ create }) => {
    const stream = Object.assign(new EventEmitter(), { cancel: () => clearInterval(sending) });
    let next = Math.ceil(create.startRevision / 3);
    const sending = setInterval(() => {
      const fault = faults.shift();
      if (fault === 'freeze') return stream.cancel();
      if (fault === 'break') return stream.emit('end', new Error('reset'));
      if (fault === 'skip') next += 1;
      if (fault === 'repeat') next = Math.max(1, next - 3);
      const events = [next++, next++].filter((version) => version <= RECORDS).map(eventOf);
      return stream.emit('data', { events, canceled: fault === 'cancel', compactRevision: '0' });
    }, 10);
    return stream;
  };
  return { watch };
}

test('each record is delivered once and in order, whatever the watch skips, repeats or withholds', async () => {
  const fault = fc.constantFrom('none', 'skip', 'repeat', 'freeze', 'break', 'cancel');
  await fc.assert(
    fc.asyncProperty(fc.array(fault, { maxLength: 20 }), async (faults) => {
      const member = faultyMember([...faults]);
      const client = { current: member, after: () => member };
      const poll = () => Promise.resolve().then(() => tail.expect(revisionOf(RECORDS)));
      const delivered = [];
      const follower = { deliver: (entries) => delivered.push(...entries) };
      const tail = new Tail({ client, base: 100, poll }, { position: 100, revision: 0 }, follower);

      for (let second = 0; second < 200 && delivered.length < RECORDS; second++) {
        await vi.advanceTimersByTimeAsync(1000);
      }
      tail.stop();

      expect(delivered.map(({ position, record }) => [position, record[0]])).toEqual(
        Array.from({ length: RECORDS }, (_, index) => [101 + index, 1 + index]),
      );
    }),
    { seed: 4, numRuns: 50 },
  );
});
