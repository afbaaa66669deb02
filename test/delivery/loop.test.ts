import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { BSON } from 'mongodb';
import { expect, test } from 'vitest';
import { deliver } from '../../src/cli/delivery/delivery.js';
import { Rejection } from '../../src/cli/delivery/destination.js';
import { tokenPrefix } from '../../src/cli/events/token.js';

const END_OF_COMMIT = 0xffffffff;

/** Each commit is a list that says of each of its events whether the destination rejects it. */
const commits = fc.array(fc.array(fc.constantFrom(false, false, false, false, true), { minLength: 1, maxLength: 7 }));

function eventsOf(history) {
  return history.flatMap((commit, time) =>
    commit.map((isBad, index) => ({
      _id: { _data: tokenPrefix(time + 1, 0, index) },
      ...(commit.length > 1 && { lsid: time }),
      time,
      isBad,
      isLastOfCommit: index === commit.length - 1,
    })),
  );
}

/** Gives the events in portions of these sizes, which end wherever they happen to. */
function sourceOf(events, sizes) {
  let [at, turn] = [0, 0];
  return {
    start: tokenPrefix(0, 0, END_OF_COMMIT),
    async next() {
      if (turn % 3 === 0) await setImmediate();
      const portion = events.slice(at, at + sizes[turn++ % sizes.length]);
      at += portion.length;
      const last = events[at - 1];
      const isMidCommit = last?.isLastOfCommit === false;
      const position = isMidCommit ? last._id._data : tokenPrefix((last?.time ?? -1) + 1, 0, END_OF_COMMIT);
      return {
        events: portion.map((event) => BSON.serialize(event)),
        position,
        isMidCommit,
        isLast: at === events.length,
      };
    },
  };
}

test('every event is delivered or set aside, in order, and no position passes one that is neither', async () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
  const property = fc.asyncProperty(
    commits,
    sizes,
    fc.integer({ min: 1, max: 8 }),
    fc.boolean(),
    async (history, portionSizes, batchEventsMax, isTransactional) => {
      const events = eventsOf(history);
      const [batches, letters] = [[], []];
      const prepare = (batch) => async () => {
        await setImmediate();
        const sent = batch.events.map((event) => BSON.deserialize(event));
        if (sent.some(({ isBad }) => isBad)) throw new Rejection('bad', true);
        if (!batch.isTrial) batches.push(sent);
      };
      await deliver({
        source: sourceOf(events, portionSizes),
        destination: { name: 'it', batchEventsMax, isTransactional, prepare },
        deadLetters: { path: 'letters', add: async (event) => void letters.push(BSON.deserialize(event)) },
        signal: new AbortController().signal,
        note() {},
        onDelivered({ position }) {
          const passed = events.filter(({ _id }) => _id._data <= position);
          expect(batches.flat().length + letters.length).toBe(passed.length);
        },
      });

      expect(batches.flat()).toEqual(events.filter(({ isBad }) => !isBad));
      expect(letters).toEqual(events.filter(({ isBad }) => isBad));
      for (const batch of batches.filter(({ length }) => length > batchEventsMax)) {
        expect(isTransactional && batch.every(({ time }) => time === batch[0].time)).toBe(true);
      }
      for (const [time, commit] of history.entries()) {
        const mustBeWhole = isTransactional || (commit.length <= batchEventsMax && !commit.includes(true));
        const holders = batches.filter((batch) => batch.some((event) => event.time === time));
        if (mustBeWhole) expect(holders.length).toBeLessThanOrEqual(1);
      }
    },
  );
  await fc.assert(property, { numRuns: 300 });
});
