import { CommandError } from '../../../base/errors.js';
import type { ReadCore, WriteCore } from '../../../cluster/core.js';
import { compareTokens, parseTokenText, positionBefore, type Token } from '../../../storage/history/token.js';
import type { MoveConsumer } from '../../../storage/journal/record.js';
import type { Consumer } from '../../../storage/state/consumers.js';
import type { StreamPlan } from '../plan.js';
import { checkToken } from '../resuming.js';
import { progressAt } from '../snapshot/resume.js';
import { type Claimant, changeConsumer, checkRoomForConsumer, consumerNamed, moveTo } from './change.js';
import { checkNotOvertaken, isStandby, readsConsumer } from './readers.js';
import { checkConfirmed } from './seeking.js';

/** A client's request for a consumer's stream. */
export interface Opening {
  readonly name: string;
  readonly plan: StreamPlan;
  /** The token that it gave, or else where a stream without a consumer would start. */
  readonly asked: Token;
  readonly claimant: Claimant;
}

/** The reader that a client continues as. Drivers resume with their last token, which is ahead of the stored one. */
export const resumedReaderOf = ({ name, asked: { reader } }: Opening): string | undefined =>
  reader && readsConsumer(reader, name) && !isStandby(reader) ? reader : undefined;

/**
 * Throws unless the client may read the consumer. A new one is stored first, where it was asked for, so that it loses
 * nothing if it stops before its first acknowledgement.
 */
export async function admit(core: WriteCore, opening: Opening): Promise<void> {
  const { name, plan, asked, claimant } = opening;
  if (asked.reader && readsConsumer(asked.reader, name)) consumerNamed(core, name);
  if (!core.state.consumers.get(name)) {
    // A stream that cannot start must leave no consumer behind.
    core.replica.history.checkHeld(positionBefore(asked));
    await progressAt(core, plan, asked);
  }
  await changeConsumer(core, () => enrol(core, opening));

  const consumer = consumerNamed(core, name);
  checkFollows(name, consumer, plan);
  claimant.authorize(consumer.follows);
  checkConfirmed(core, name, consumer);
  const resumed = resumedReaderOf(opening);
  if (resumed) checkNotOvertaken(name, consumer, resumed);
}

/** Where a reader's stream starts: at the stored position, or at a later one that its client gave. */
export function startOf(core: ReadCore, { name, plan, asked }: Opening, reader: string): Token {
  const stored = parseTokenText(consumerNamed(core, name).token);
  const isGiven = plan.options.token !== undefined && !isStandby(asked.reader);
  const start = isGiven && compareTokens(asked, stored) > 0 ? asked : stored;
  core.replica.history.checkHeld(positionBefore(start), `Drop the consumer ${JSON.stringify(name)} to begin it anew.`);
  return { ...start, reader };
}

/** Ties the name to the stream, unless it has one. */
function enrol(core: WriteCore, { name, plan, asked, claimant }: Opening): MoveConsumer | undefined {
  const consumer = core.state.consumers.get(name);
  if (consumer?.follows) return undefined;
  const { partition, began } = plan.features;
  const follows = { scope: plan.scope.name, share: partition, owner: claimant.user, began };
  if (!consumer) {
    checkRoomForConsumer(core);
    return moveTo(name, { follows }, { ...asked, reader: undefined });
  }
  claimant.authorize(undefined);
  checkConfirmed(core, name, consumer);
  const stored = parseTokenText(consumer.token);
  checkToken(core, plan.scope, stored);
  return moveTo(name, { ...consumer, follows }, stored);
}

/** The message does not say what the consumer follows, which this client may have no right to know. */
function checkFollows(name: string, { follows }: Consumer, { scope, features: { partition } }: StreamPlan): void {
  const isSamePartition = follows?.share?.index === partition?.index && follows?.share?.of === partition?.of;
  if (follows?.scope === scope.name && isSamePartition) return;
  throw new CommandError(
    'InvalidOptions',
    `The consumer ${JSON.stringify(name)} follows another scope or partition. Give each stream a name of its own.`,
  );
}
