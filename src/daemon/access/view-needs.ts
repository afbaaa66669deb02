import type { LocalCore } from '../../engine/cluster/core.js';
import type { Need } from '../../engine/storage/access/actions.js';
import type { GuardedRequest } from './client.js';
import { pipelineNeeds } from './pipeline-needs.js';

/** Reading a view takes `find` on the view alone, so whoever defines one must be able to read all that it does. */
export function viewNeeds(request: GuardedRequest & { readonly core: Pick<LocalCore, 'state'> }): Need[] {
  const { fields, core, database, namespace } = request;
  const [viewOn, pipeline] = [fields.string('viewOn'), fields.array('pipeline')];
  if (viewOn === undefined && !pipeline) return [];
  const view = core.state.catalog.get(namespace)?.view;
  // What is left out stays as it is. With no view to say what that is, it could be any collection of the database.
  const source = viewOn === undefined ? (view?.source ?? `${database}.`) : `${database}.${viewOn}`;
  return pipelineNeeds(request, source, pipeline ?? view?.pipeline);
}
