import assert from 'node:assert';
import { findToken, isToken } from '../../src/cli/events/token.js';
import { Failure } from '../../src/cli/failure.js';
import * as invitations from '../../src/daemon/cluster/invitation.js';
import { Doc } from '../../src/engine/base/bson/document.js';
import { SAMPLE } from './commands.js';
import { mutateBytes } from './mutations.js';
import { Subject } from './subject.js';

const INVITATION = invitations.formatInvitation({
  sponsor: '10.0.0.1:28017',
  runsEtcd: true,
  authority: 'a'.repeat(43),
  secret: 's'.repeat(22),
});

/** The forms in which people paste a token. */
const WRAPPINGS = [
  (token) => token,
  (token) => `{ _data: '${token}' }`,
  (token) => `{"_id":{"_data":"${token}"},"n":"\\""}\r\n`,
];

function damage(dice, tokens) {
  const token = dice.pick(tokens);
  if (dice.oneIn(8)) return mutateBytes(dice, INVITATION);
  if (dice.oneIn(3)) return mutateBytes(dice, dice.pick(WRAPPINGS)(token));
  return Buffer.from(mutateBytes(dice, Buffer.from(token, 'hex')).toString('hex'));
}

/** Undefined if the work is refused in the way that it should be. */
async function unlessRefused(work, isRefusal) {
  try {
    return await work();
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw error;
  }
}

/** Text is refused as a token, or a stream resumes from it with events that really happened, in their order. */
export const fuzzTokens = (dice, attempt) =>
  Subject.survive(async (subject) => {
    for (const name of ['c', 'd', 'c']) await subject.run({ insert: name, documents: [SAMPLE, SAMPLE], $db: 'fuzz' });
    await subject.run({ drop: 'c', $db: 'fuzz' });
    const events = (await subject.contents()).get('events').map((hex) => Doc.read(Buffer.from(hex, 'hex')));
    const tokenOf = (event) => event.get('_id').get('_data');
    const tokens = events.map(tokenOf);

    async function resume(_data) {
      const pipeline = [{ $changeStream: { [dice.pick(['resumeAfter', 'startAfter'])]: { _data } } }];
      const reply = await subject.ask({ aggregate: dice.pick(['c', 1]), pipeline, cursor: {}, $db: 'fuzz' });
      const batch = reply.get('cursor')?.get('firstBatch') ?? [];
      return batch.filter((event) => event.get('operationType') !== 'invalidate').map(tokenOf);
    }

    await attempt(
      () => damage(dice, tokens),
      async (bytes) => {
        const text = bytes.toString();
        await unlessRefused(
          () => invitations.parseInvitation(text),
          ({ message }) => message.startsWith('--join needs'),
        );
        const found = await unlessRefused(
          () => findToken(text),
          (error) => error instanceof Failure,
        );
        assert(found === undefined || isToken(found));
        const resumed = await resume(text);
        assert.deepEqual(
          resumed,
          tokens.filter((token) => resumed.includes(token)),
        );
        subject.checkSound();
      },
    );
  });
