import { CommandError } from '../../../base/errors.js';
import { type ClusterTime, describeTime } from '../../../base/time/cluster-time.js';
import type { WriteCore } from '../../../cluster/core.js';
import { endOf, parseTokenText, positionBefore, progressToken, type Token } from '../../../storage/history/token.js';
import type { ClusterState } from '../../../storage/state/cluster-state.js';
import type { Consumer } from '../../../storage/state/consumers.js';
import { checkToken, tokenNotFound } from '../resuming.js';
import { Scope } from '../scope.js';
import { type Claimant, changeConsumer, checkCopy, consumerNamed, moveTo } from './change.js';

/** After a token, before the first event of a time, at the present, or where the consumer is already. */
export type SeekTarget = Token | ClusterTime | 'now' | 'stored';

/**
 * Whether a consumer's position dates from before a restore or a recovery. Its reader may have gone on from there, and
 * handled changes that this cluster never had.
 */
export const isUnconfirmed = ({ lineage }: ClusterState, { movedAt }: Consumer): boolean => movedAt <= lineage.forkedAt;

export function checkConfirmed({ state }: Pick<WriteCore, 'state'>, name: string, consumer: Consumer): void {
  if (!isUnconfirmed(state, consumer)) return;
  throw new CommandError(
    'ChangeStreamFatalError',
    `The cluster was restored or recovered to ${describeTime(state.lineage.forkedAt)}, and the consumer ` +
      `${JSON.stringify(name)} may have handled later changes that are now undone. Seek it, or drop it.`,
  );
}

/** Moves a consumer back or on. The readers that it has are overtaken. */
export async function seek(core: WriteCore, name: string, target: SeekTarget, claimant: Claimant): Promise<void> {
  await core.barrier();
  await changeConsumer(core, () => {
    const consumer = consumerNamed(core, name);
    const { follows } = consumer;
    claimant.authorize(follows);
    const token = tokenAt(core, consumer, target);
    checkToken(core, Scope.named(follows?.scope ?? ''), token);
    if (follows) checkCopy(follows, token);
    if (token.time > core.replica.time) throw tokenNotFound('it lies in the future');
    core.replica.history.checkHeld(positionBefore(token));
    return moveTo(name, { follows, soughtAt: core.replica.time }, { ...token, reader: undefined });
  });
}

function tokenAt({ state, replica }: WriteCore, consumer: Consumer, target: SeekTarget): Token {
  if (target === 'stored') return parseTokenText(consumer.token);
  if (typeof target === 'object') return target;
  const time = target === 'now' ? replica.time : Math.max(0, target - 1);
  if (time > replica.time) {
    throw new CommandError('BadValue', `A consumer cannot be moved into the future, to ${describeTime(time + 1)}`);
  }
  return progressToken(endOf(time), { clusterId: state.head.clusterId });
}
