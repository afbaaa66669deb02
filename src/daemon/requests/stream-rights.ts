import { CommandError } from '../../engine/base/errors.js';
import type { Claimant } from '../../engine/services/streams/consumers/change.js';
import { CLUSTER, databaseTarget, EVERY_DATABASE, type Need, needs } from '../../engine/storage/access/actions.js';
import type { Request } from './request.js';

// Moving or dropping a consumer loses its events, so the right to watch the same scope is not enough for that.

export function watchNeeds(scope: string): Need[] {
  const target = scope.includes('.') ? scope : scope ? databaseTarget(scope) : EVERY_DATABASE;
  return needs(target, 'changeStream', 'find');
}

export const mayWatch = ({ grants }: Request, scope: string): boolean =>
  watchNeeds(scope).every(({ action, target }) => grants.allows(action, target));

export const managesConsumers = ({ grants }: Request): boolean => grants.allows('teselaManageConsumers', CLUSTER);

/** A refusal names neither the scope nor the owner, which the client has no right to know. */
export function claimantOf(request: Request): Claimant {
  const user = request.connection.login?.id;
  const denial = (needed: string) =>
    new CommandError(
      'Unauthorized',
      `not authorized on ${request.database} to execute command ${request.name}: it needs ${needed}`,
    );
  return {
    user,
    authorize(follows) {
      const { scope = '', owner = user } = follows ?? {};
      if (managesConsumers(request)) return;
      if (owner !== user)
        throw denial("the action teselaManageConsumers on the cluster, since the consumer is another user's");
      if (mayWatch(request, scope)) return;
      throw denial(
        'the actions changeStream and find on what the consumer follows, which is every database until a stream has opened under its name',
      );
    },
  };
}
