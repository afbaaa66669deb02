import type { Value } from '../bson/value.js';
import type { Core } from '../core.js';
import { CommandError } from '../errors.js';
import type { Namespace } from '../namespace.js';
import { parseStage } from '../query/pipeline/stages.js';
import { type EvaluationOptions, environmentFor } from '../reads/environment.js';
import { notAView } from '../schema/change.js';
import { parseStreamOptions } from './options.js';
import { StreamPipeline } from './pipeline.js';
import { Scope } from './scope.js';
import { ChangeStream } from './stream.js';
import type { Waiters } from './waiters.js';

export const isStreamPipeline = ([first]: readonly Value[]): boolean =>
  first !== undefined && parseStage(first).name === '$changeStream';

/**
 * Opens a stream. Without a starting point it delivers every write begun after this returns, and none that was
 * acknowledged before it was called.
 *
 * @param target Has no collection name for a database or the cluster.
 * @param stages Begin with `$changeStream`.
 */
export async function openStream(
  core: Core,
  waiters: Waiters,
  target: Namespace,
  [first, ...stages]: readonly Value[],
  evaluation: EvaluationOptions,
): Promise<ChangeStream> {
  const options = parseStreamOptions(parseStage(first as Value).argument);
  const scope = Scope.of(target, options.isClusterWide);
  // A stream does not inherit its collection's collation.
  const pipeline = new StreamPipeline(stages, environmentFor(core, undefined, evaluation));
  const { token } = options;
  const objection = token && core.state.lineage.objectionTo(token);
  if (objection) throw tokenNotFound(objection);
  if (token && !scope.admits(token)) throw tokenNotFound(`its event is not about ${scope.name}`);
  await core.barrier();
  notAView(core.state.catalog.get(target));
  return new ChangeStream(core, waiters, scope, options, pipeline);
}

/** Connectors recognise the words before the colon. */
const tokenNotFound = (reason: string) =>
  new CommandError('ChangeStreamFatalError', `cannot resume stream; the resume token was not found: ${reason}`);
