import { isSameCollation, storedCollation } from '../../base/bson/collation.js';
import type { Doc } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { VIEW_DEPTH_MAX } from '../../base/limits.js';
import { collectionOf, databaseOf, type Namespace, toNamespace } from '../../base/namespace.js';
import type { LocalCore } from '../../cluster/core.js';
import { CHECKING_ENVIRONMENT } from '../../query/environment.js';
import { checkPipeline } from '../../query/pipeline/run.js';
import { parseStage } from '../../query/pipeline/stages.js';

/** Returns the collections that its stages read. */
export function checkViewPipeline(pipeline: readonly Value[]): Set<string> {
  for (const { name } of pipeline.map(parseStage)) {
    if (name === '$out' || name === '$merge' || name === '$changeStream') {
      throw new CommandError('OptionNotSupportedOnView', `${name} cannot be used in a view`);
    }
  }
  return checkPipeline(pipeline, CHECKING_ENVIRONMENT);
}

/** Refuses a view that would read itself, nest too deeply, or read a view with another collation. */
export function checkViewGraph({ state }: LocalCore, namespace: Namespace, options: Doc): void {
  const collation = storedCollation(options.get('collation'));
  const deepest = new Map<string, number>();
  function visit(view: Doc, depth: number): void {
    if (depth > VIEW_DEPTH_MAX) {
      throw new CommandError('ViewDepthLimitExceeded', `Views nest too deeply under ${namespace}`);
    }
    for (const name of checkViewPipeline(view.get('pipeline') as Value[]).add(view.get('viewOn') as string)) {
      if (name === collectionOf(namespace)) {
        throw new CommandError('GraphContainsCycle', `The view ${namespace} would read itself`);
      }
      const inner = state.catalog.get(toNamespace(databaseOf(namespace), name));
      if (!inner?.view || (deepest.get(name) ?? 0) >= depth) continue;
      if (!isSameCollation(inner.collation, collation)) {
        throw new CommandError(
          'OptionNotSupportedOnView',
          `${namespace} must have the collation of the view ${inner.namespace}`,
        );
      }
      deepest.set(name, depth);
      visit(inner.options, depth + 1);
    }
  }
  visit(options, 1);
}
