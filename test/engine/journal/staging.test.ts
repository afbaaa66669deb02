import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Proposal } from '../../../src/engine/storage/journal/proposal.js';
import { Staging } from '../../../src/engine/storage/journal/staging.js';

const ROOM_BYTES = 4000;

const proposalOf = (lengths, fill) =>
  new Proposal({ commit: undefined, pieces: lengths.map((length, at) => Buffer.alloc(length, fill + at)) });

/** Sends one record's parts, and returns the commits that are whole after it, each with the bytes that arrived. */
function sendRecord(staging, lanes) {
  const parts = staging.takeParts(ROOM_BYTES);
  expect(parts.reduce((total, { bytes }) => total + bytes.length, 0)).toBeLessThan(ROOM_BYTES);
  for (const { lane, bytes } of parts) lanes.set(lane, [...(lanes.get(lane) ?? []), bytes]);
  expect(staging.arrived).toEqual([]);
  staging.land(parts);
  return staging.arrived.map((proposal) => {
    const arrived = Buffer.concat(lanes.get(proposal.lane));
    staging.close(proposal);
    lanes.delete(proposal.lane);
    return { proposal, arrived };
  });
}

test('commits that are sent in parts together each arrive as they were', () => {
  const commits = fc.array(fc.array(fc.integer({ min: 1, max: 9000 }), { minLength: 1, maxLength: 4 }), {
    maxLength: 14,
  });
  fc.assert(
    fc.property(commits, (all) => {
      const [staging, lanes] = [new Staging(), new Map()];
      const waiting = all.map((lengths, at) => proposalOf(lengths, 5 * at));
      let wholeCount = 0;
      while (waiting.length > 0 || staging.size > 0) {
        for (const proposal of waiting.splice(0, 3)) staging.add(proposal);
        for (const { proposal, arrived } of sendRecord(staging, lanes)) {
          expect(arrived.equals(Buffer.concat(proposal.content.pieces))).toBe(true);
          wholeCount++;
        }
      }
      expect(wholeCount).toBe(all.length);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('a modest commit passes a huge one, and a stream of them does not stop the huge one', () => {
  const [staging, lanes] = [new Staging(), new Map()];
  const huge = proposalOf([100 * ROOM_BYTES], 0);
  staging.add(huge);
  let [recordCount, passedCount] = [0, 0];
  for (; huge.unsentBytes > 0; recordCount++) {
    if (staging.size === 1) staging.add(proposalOf([1.5 * ROOM_BYTES], 1));
    passedCount += sendRecord(staging, lanes).length;
  }
  expect(recordCount).toBeLessThan(220);
  expect(recordCount / passedCount).toBeLessThan(5);
});
