import { CommandError } from '../../../base/errors.js';
import type { Core } from '../../../cluster/core.js';
import { compareTokens, parseTokenText, positionBefore, type Token } from '../../../storage/history/token.js';
import type { MoveConsumer } from '../../../storage/journal/record.js';
import type { Consumer } from '../../../storage/state/consumers.js';
import type { StreamPlan } from '../plan.js';
import { checkToken } from '../resuming.js';
import { progressAt } from '../snapshot/resume.js';
import { type Claimant, changeConsumer, checkRoomForConsumer, moveTo, noSuchConsumer } from './change.js';
import { checkNotOvertaken, newReader, readsConsumer } from './readers.js';

/**
 * Where a consumer's stream starts, in a token that names its reader. A new consumer is stored first, at `asked`, so
 * that it loses nothing if it stops before its first acknowledgement.
 */
export async function startOfConsumer(
  core: Core,
  name: string,
  plan: StreamPlan,
  asked: Token,
  claimant: Claimant,
): Promise<Token> {
  const { state, replica } = core;
  // Drivers resume with the last token that they had, which is ahead of what has been acknowledged.
  const resumed = asked.reader && readsConsumer(asked.reader, name) ? asked.reader : undefined;
  if (!state.consumers.get(name)) {
    if (resumed) throw noSuchConsumer(name);
    // A stream that cannot start must leave no consumer behind.
    replica.history.checkHeld(positionBefore(asked));
    await progressAt(core, plan, asked);
  }
  await changeConsumer(core, () => enrol(core, name, plan, asked, claimant));

  const consumer = state.consumers.get(name);
  if (!consumer) throw noSuchConsumer(name);
  checkFollows(name, consumer, plan);
  claimant.authorize(consumer.follows);
  if (resumed) checkNotOvertaken(name, consumer, resumed);
  const stored = parseTokenText(consumer.token);
  const start = plan.options.token && compareTokens(asked, stored) > 0 ? asked : stored;
  replica.history.checkHeld(positionBefore(start), `Drop the consumer ${JSON.stringify(name)} to begin it anew.`);
  return { ...start, reader: resumed ?? newReader(name, replica.time) };
}

/** Ties the name to the stream, unless it has one. */
function enrol(core: Core, name: string, plan: StreamPlan, asked: Token, claimant: Claimant): MoveConsumer | undefined {
  const consumer = core.state.consumers.get(name);
  if (consumer?.follows) return undefined;
  const follows = { scope: plan.scope.name, share: plan.features.share, owner: claimant.user };
  if (!consumer) {
    checkRoomForConsumer(core);
    return moveTo(name, follows, { ...asked, reader: undefined });
  }
  claimant.authorize(undefined);
  const stored = parseTokenText(consumer.token);
  checkToken(core, plan.scope, stored);
  return moveTo(name, follows, stored);
}

/** The message does not say what the consumer follows, which this client may have no right to know. */
function checkFollows(name: string, { follows }: Consumer, { scope, features: { share } }: StreamPlan): void {
  if (follows?.scope === scope.name && follows.share?.index === share?.index && follows.share?.of === share?.of) return;
  throw new CommandError(
    'InvalidOptions',
    `The consumer ${JSON.stringify(name)} follows another scope or partition. Give each stream a name of its own.`,
  );
}
