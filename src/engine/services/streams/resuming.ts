import { CommandError } from '../../base/errors.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { LocalCore } from '../../cluster/core.js';
import { isEndOfCommit, positionBefore, type Token } from '../../storage/history/token.js';
import { parseProgress } from './copy-progress.js';
import type { Scope } from './scope.js';

/** Connectors recognise the words before the colon. */
export const tokenNotFound = (reason: string): CommandError =>
  new CommandError('ChangeStreamFatalError', `cannot resume stream; the resume token was not found: ${reason}`);

/** Throws unless the token is one that a stream of this scope, on this cluster, could have given out. */
export function checkToken({ state }: LocalCore, scope: Scope, token: Token): void {
  const objection = state.lineage.objectionTo(token);
  if (objection) throw tokenNotFound(objection);
  if (!scope.admits(token)) throw tokenNotFound(`its event is not about ${scope.name}`);
}

/** The highest floor of history from which the token still resumes. */
export function floorNeededBy(token: Token): ClusterTime {
  const position = positionBefore(token);
  const floor = isEndOfCommit(position) ? position.time : position.time - 1;
  return Math.min(floor, (token.copy && parseProgress(token.copy).last.long?.seenAt) || floor);
}
