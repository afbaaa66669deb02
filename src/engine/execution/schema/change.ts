import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { Origin } from '../../base/origin.js';
import type { WriteCore } from '../../cluster/core.js';
import { rehearse } from '../../storage/apply/rehearsal.js';
import { type Effect, isApplied } from '../../storage/journal/record.js';
import type { Collection } from '../../storage/state/collection.js';

/**
 * Commits what `decide` makes of the present catalog, deciding again whenever another change to one of the
 * namespaces gets in first. No effects means that there is nothing to do.
 */
export async function changeSchema(
  core: WriteCore,
  origin: Origin,
  namespaces: readonly Namespace[],
  decide: () => readonly Effect[],
): Promise<void> {
  await core.barrier();
  for (;;) {
    const effects = decide();
    if (effects.length === 0) return;
    rehearse(core.state.catalog, effects);
    const versions = namespaces.map(
      (namespace) => [namespace, core.state.catalog.get(namespace)?.version ?? 0] as const,
    );
    const commit = { versions, keys: [], effects, step: undefined, origin };
    if (isApplied(await core.writer.commit(commit, core.replica.time).promise)) return;
  }
}

/** @param complaint The words of MongoDB for this command, by which frameworks know that they may carry on. */
export function existing({ state }: WriteCore, namespace: Namespace, complaint = 'ns does not exist:'): Collection {
  const collection = state.catalog.get(namespace);
  if (!collection) throw new CommandError('NamespaceNotFound', `${complaint} ${namespace}`);
  return collection;
}

export function notAView<T extends Collection | undefined>(collection: T): T {
  if (!collection?.view) return collection;
  throw new CommandError('CommandNotSupportedOnView', `Namespace ${collection.namespace} is a view, not a collection`);
}
