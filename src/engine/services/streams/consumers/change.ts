import { CommandError } from '../../../base/errors.js';
import { CONSUMERS_MAX } from '../../../base/limits.js';
import type { WriteCore } from '../../../cluster/core.js';
import type { AccountId } from '../../../storage/access/account.js';
import { formatToken, type Token } from '../../../storage/history/token.js';
import { hashKey } from '../../../storage/journal/key-hash.js';
import {
  type ConsumerPosition,
  type Followed,
  isApplied,
  type KeyHash,
  type MoveConsumer,
} from '../../../storage/journal/record.js';
import type { Consumer } from '../../../storage/state/consumers.js';
import { bindingOf, parseProgress } from '../copy-progress.js';
import { floorNeededBy, tokenNotFound } from '../resuming.js';

/** The client that asks for a change to a consumer. */
export interface Claimant {
  readonly user: AccountId | undefined;
  /** Throws unless it may change a consumer that follows this. One that follows nothing yet could follow anything. */
  authorize(follows: ConsumerPosition['follows']): void;
}

/** Every change to a consumer writes this key, so of two that saw the same state only the first applies. */
export const keyOfConsumer = (name: string): KeyHash => hashKey(`\0consumer\0${name}`);

/** @param kept What the consumer has besides its position. */
export const moveTo = (
  name: string,
  { follows, soughtAt }: Pick<ConsumerPosition, 'follows' | 'soughtAt'>,
  token: Token,
): MoveConsumer => ({
  kind: 'moveConsumer',
  name,
  to: { follows, soughtAt, token: formatToken(token), floorMax: floorNeededBy(token) },
});

export function consumerNamed({ state }: Pick<WriteCore, 'state'>, name: string): Consumer {
  const consumer = state.consumers.get(name);
  if (consumer) return consumer;
  throw new CommandError('NoSuchKey', `There is no consumer ${JSON.stringify(name)}. It may have been dropped.`);
}

export function checkCopy({ scope, share: partition }: Followed, { copy }: Token): void {
  if (copy && parseProgress(copy).binding !== bindingOf(scope, partition)) {
    throw tokenNotFound('it is from the snapshot of another scope or partition');
  }
}

export function checkRoomForConsumer({ state }: WriteCore): void {
  if (state.consumers.count < CONSUMERS_MAX) return;
  throw new CommandError(
    'OperationFailed',
    `The cluster has ${CONSUMERS_MAX} consumers, which is the limit. Drop some.`,
  );
}

/**
 * Commits what `decide` makes of the present state, deciding again whenever another change to the consumer gets in
 * first. Returns whether there was anything to do.
 */
export async function changeConsumer(core: WriteCore, decide: () => MoveConsumer | undefined): Promise<boolean> {
  for (let effect = decide(); effect; effect = decide()) {
    const commit = { versions: [], keys: [keyOfConsumer(effect.name)], effects: [effect], step: undefined };
    if (isApplied(await core.writer.commit(commit, core.replica.time).promise)) return true;
  }
  return false;
}

export async function dropConsumer(core: WriteCore, name: string, claimant: Claimant): Promise<void> {
  await core.barrier();
  await changeConsumer(core, () => {
    claimant.authorize(consumerNamed(core, name).follows);
    return { kind: 'moveConsumer', name, to: undefined };
  });
}
