import { databaseTarget, EVERY_DATABASE, type Need, needs } from '../../engine/access/actions.js';
import { CommandError } from '../../engine/errors.js';
import type { Authorize } from '../../engine/streams/consumers/change.js';
import type { Request } from '../requests/request.js';

// A consumer belongs to whoever may watch what it follows.

export function watchNeeds(scope: string): Need[] {
  const target = scope.includes('.') ? scope : scope ? databaseTarget(scope) : EVERY_DATABASE;
  return needs(target, 'changeStream', 'find');
}

export const mayWatch = ({ grants }: Request, scope: string): boolean =>
  watchNeeds(scope).every(({ action, target }) => grants.allows(action, target));

/** The refusal does not name the scope, which the client has no right to know. */
export const requireWatching =
  (request: Request): Authorize =>
  (scope) => {
    if (mayWatch(request, scope)) return;
    throw new CommandError(
      'Unauthorized',
      `not authorized on ${request.database} to execute command ${request.name}: it needs the actions changeStream ` +
        'and find on what the consumer follows, which is every database until a stream has opened under its name',
    );
  };
