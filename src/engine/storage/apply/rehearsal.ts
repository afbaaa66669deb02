import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { Effect } from '../journal/record.js';
import type { Catalog } from '../state/catalog.js';
import { Collection } from '../state/collection.js';

/**
 * Goes through a commit's effects as apply will, without changing anything, and throws what apply would stumble on: a
 * definition that does not compile, a collection or an index that is not there, or a UUID that is taken.
 *
 * A change of schema is rehearsed before it is proposed, so that its client gets the error. Every commit is rehearsed
 * again before it is applied, and is void if that fails. So nothing that gets into the journal can halt the nodes.
 */
export function rehearse(catalog: Pick<Catalog, 'get' | 'withUuid'>, effects: readonly Effect[]): void {
  // What the commit itself has created, changed or dropped so far.
  let changed: Map<Namespace, Collection | undefined> | undefined;
  const change = (namespace: Namespace, collection: Collection | undefined) => {
    changed = (changed ?? new Map()).set(namespace, collection);
  };

  for (const effect of effects) {
    if (effect.kind === 'moveConsumer' || effect.kind === 'dropDatabase') continue;
    const { namespace } = effect;
    if (effect.kind === 'define') {
      const { uuid } = effect.definition;
      const holder = (uuid && catalog.withUuid(uuid, namespace)?.namespace) ?? namespace;
      if (holder !== namespace && !changed?.has(holder)) {
        throw new CommandError('NamespaceExists', `Cannot create ${namespace} with the UUID that ${holder} has`);
      }
      change(namespace, Collection.unstored(namespace, effect.definition));
      continue;
    }
    const collection = changed?.has(namespace) ? changed.get(namespace) : catalog.get(namespace);
    if (!collection || (collection.view && effect.kind !== 'drop')) {
      throw new CommandError('NamespaceNotFound', `There is no collection ${namespace}`);
    }
    if ('index' in effect && !collection.index(effect.index)) {
      throw new CommandError('IndexNotFound', `${namespace} has no index ${effect.index}`);
    }
    if (effect.kind === 'drop' || effect.kind === 'rename') change(namespace, undefined);
    if (effect.kind === 'rename') change(effect.to, collection);
  }
}
