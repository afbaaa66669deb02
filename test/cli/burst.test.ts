import { BSON } from 'mongodb';
import { expect, test } from 'vitest';
import { BurstFolder } from '../../src/cli/delivery/destinations/terminal/bursts.js';
import { tokenPrefix } from '../../src/cli/events/token.js';

const LIVE_FROM = tokenPrefix(100);

const events = (count, operationType = 'insert', seconds = 100) =>
  Array.from({ length: count }, (_, _id) =>
    Buffer.from(BSON.serialize({ _id: { _data: tokenPrefix(seconds, _id) }, operationType, documentKey: { _id } })),
  );
const shown = (text) => text.match(/_id: \d+/g)?.length ?? 0;

test('a burst is counted, and each event is shown again once it is over', () => {
  const folder = new BurstFolder(LIVE_FROM);
  expect(shown(folder.add(events(600)))).toBe(600);
  expect(folder.add(events(600)) + folder.add(events(2000, 'delete'))).toBe('');
  expect(folder.tick()).toMatch(/2,600 events, too fast to show \(2,000 delete, 600 insert\).*\n.*_id: 1999\n$/);

  expect(folder.add(events(30))).toBe('');
  expect(shown(folder.tick())).toBe(30);
  expect(shown(folder.add(events(5)))).toBe(5);
});

test('history is never folded, and neither is a watch with an end', () => {
  expect(shown(new BurstFolder(LIVE_FROM).add(events(1500, 'insert', 99)))).toBe(1500);
  expect(shown(new BurstFolder(undefined).add(events(1500)))).toBe(1500);
});
