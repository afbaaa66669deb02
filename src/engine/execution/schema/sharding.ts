import { Doc } from '../../base/bson/document.js';
import type { Namespace } from '../../base/namespace.js';
import type { Origin } from '../../base/origin.js';
import type { WriteCore } from '../../cluster/core.js';
import type { Define } from '../../storage/journal/record.js';
import { changeSchema, notAView } from './change.js';
import { creationOf } from './collections.js';

/** Every collection is in ranges of `_id` from its start, so all that is left is to create it and to tell its streams. */
export function shardCollection(
  core: WriteCore,
  namespace: Namespace,
  operationDescription: Doc,
  origin: Origin,
): Promise<void> {
  return changeSchema(core, origin, [namespace], () => {
    const present = notAView(core.state.catalog.get(namespace));
    const creation = present ? [] : [creationOf(core, namespace)];
    const { uuid, options, indexes } = present?.stored ?? (creation[0] as Define).definition;
    const event = { operation: 'shardCollection', fields: Doc.from({ operationDescription }) } as const;
    return [...creation, { kind: 'define', namespace, definition: { uuid, options, indexes }, event }];
  });
}
