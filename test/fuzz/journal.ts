import assert from 'node:assert';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readFrames } from '../../src/daemon/journal/frames.js';
import { runToEnd } from '../../src/engine/base/structures/sliced.js';
import { decodeCommit, decodeRecord } from '../../src/engine/storage/journal/encoding.js';
import { COMMANDS } from './commands.js';
import { mutateBytes } from './mutations.js';
import { Subject } from './subject.js';

/** A node's own journal after some of every command, with a few of the zeros that it is filled with. */
async function writeJournal(dice) {
  let file;
  await Subject.survive(async (subject) => {
    for (const command of COMMANDS) if (dice.oneIn(3)) await subject.ask(command);
    const directory = join(subject.dataDir, 'journal');
    file = readFileSync(join(directory, readdirSync(directory)[0]));
  });
  return file.subarray(0, readFrames('journal', file, 1).soundBytes + 64);
}

function decodeWhole(bytes) {
  for (const { body } of decodeRecord(bytes).items) if (Buffer.isBuffer(body)) runToEnd(decodeCommit(body));
}

/**
 * A damaged file is refused, or gives records just as they were written and all those before the damage. Checksums keep
 * a damaged record from its decoder, which must still end, within its memory, if one comes.
 */
export async function fuzzJournal(dice, attempt) {
  const file = await writeJournal(dice);
  const { entries: written } = readFrames('journal', file, 1);
  await attempt(
    () => mutateBytes(dice, file),
    (bytes) => {
      try {
        decodeWhole(mutateBytes(dice, dice.pick(written).record));
      } catch (error) {
        assert(error instanceof Error);
      }
      let read;
      try {
        read = readFrames('journal', bytes, 1);
      } catch (error) {
        return assert.match(error.message, /is damaged at byte|has format/);
      }
      assert.deepEqual(read.entries, written.slice(0, read.entries.length));
      const next = written[read.entries.length];
      const nextEnd = next && next.record.byteOffset - file.byteOffset + next.record.length;
      assert(!next || !bytes.subarray(0, nextEnd).equals(file.subarray(0, nextEnd)), 'a whole record was dropped');
    },
  );
}
