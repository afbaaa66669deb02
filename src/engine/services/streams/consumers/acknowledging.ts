import { CommandError } from '../../../base/errors.js';
import type { WriteCore } from '../../../cluster/core.js';
import type { Transaction } from '../../../execution/transactions/transaction.js';
import { compareTokens, parseTokenText, type Token } from '../../../storage/history/token.js';
import type { MoveConsumer } from '../../../storage/journal/record.js';
import { checkToken, tokenNotFound } from '../resuming.js';
import { Scope } from '../scope.js';
import {
  type Claimant,
  changeConsumer,
  checkCopy,
  checkRoomForConsumer,
  consumerNamed,
  keyOfConsumer,
  moveTo,
} from './change.js';
import { checkNotOvertaken, isStandby, readsConsumer } from './readers.js';
import { checkConfirmed } from './seeking.js';

export interface Acknowledgement {
  readonly name: string;
  readonly token: Token;
  readonly claimant: Claimant;
}

/** Stores a consumer's position. Returns false, and changes nothing, if it is there or beyond already. */
export async function acknowledge(core: WriteCore, acknowledgement: Acknowledgement): Promise<boolean> {
  await catchUp(core, acknowledgement);
  return changeConsumer(core, () => decide(core, acknowledgement));
}

/** Has the position commit with the transaction, which fails if its events have been acknowledged before. */
export async function acknowledgeIn(core: WriteCore, transaction: Transaction, acknowledgement: Acknowledgement) {
  await catchUp(core, acknowledgement);
  const { name, token } = acknowledgement;
  const effect = (): MoveConsumer => {
    const move = decide(core, acknowledgement);
    if (move) return move;
    throw new CommandError(
      'ConsumerOvertaken',
      `The consumer ${JSON.stringify(name)} has acknowledged this position already, so the transaction would apply ` +
        'its events twice. To go on, open its stream again, without a resume token.',
    );
  };
  transaction.checkOpen();
  effect();
  const key = keyOfConsumer(name);
  const earlier = (transaction.riders.get(key)?.() as MoveConsumer | undefined)?.to;
  if (!earlier || compareTokens(token, parseTokenText(earlier.token)) > 0) transaction.riders.set(key, effect);
}

/** A token comes from any node. This one must have got as far, and must know of the consumer. */
async function catchUp(core: WriteCore, { name, token }: Acknowledgement): Promise<void> {
  const isBehind = () => token.time > core.replica.time;
  if (isBehind() || !core.state.consumers.get(name)) await core.barrier();
  if (isBehind()) throw tokenNotFound('it lies in the future');
}

function decide(core: WriteCore, { name, token, claimant }: Acknowledgement): MoveConsumer | undefined {
  const consumer = core.state.consumers.get(name);
  if (token.reader && !readsConsumer(token.reader, name))
    throw tokenNotFound('it is from the stream of another consumer');
  if (token.reader) consumerNamed(core, name);
  const follows = consumer?.follows;
  claimant.authorize(follows);
  if (consumer) checkConfirmed(core, name, consumer);
  if (isStandby(token.reader)) return undefined;
  checkToken(core, Scope.named(follows?.scope ?? ''), token);
  if (follows) checkCopy(follows, token);
  if (!consumer) checkRoomForConsumer(core);
  else if (compareTokens(token, parseTokenText(consumer.token)) <= 0) return undefined;
  else if (token.reader) checkNotOvertaken(name, consumer, token.reader);
  return moveTo(name, { follows, soughtAt: consumer?.soughtAt }, token);
}
