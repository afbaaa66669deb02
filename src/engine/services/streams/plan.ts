import { Doc } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { Origin } from '../../base/origin.js';
import type { Environment } from '../../query/environment.js';
import { parseStage } from '../../query/pipeline/stages.js';
import { FEATURES_STAGE, parseFeatures, type StreamFeatures } from './features.js';
import type { LiveQuery } from './filters/live-query.js';
import { parseStreamOptions, type StreamOptions } from './options.js';
import { StreamPipeline } from './pipeline.js';
import { Scope } from './scope.js';
import { StreamSelection } from './selection.js';

/** What a client asked of a stream, checked and compiled. */
export interface StreamPlan {
  readonly scope: Scope;
  readonly options: StreamOptions;
  readonly features: StreamFeatures;
  readonly environment: Environment;
  readonly live: LiveQuery | undefined;
  /** Whether events are to show this origin. */
  showsOrigin(origin: Origin): boolean;
  readonly pipeline: StreamPipeline;
  readonly selection: StreamSelection;
}

export interface PlanContext {
  readonly environment: Environment;
  liveQueryOf(filter: Doc): LiveQuery;
  maySee(origin: Origin): boolean;
}

/**
 * @param target Has no collection name for a database or the cluster.
 * @param stages Begin with `$changeStream`.
 */
export function planStream(
  target: Namespace,
  [first, ...rest]: readonly Value[],
  { environment, liveQueryOf, maySee }: PlanContext,
): StreamPlan {
  const options = parseStreamOptions(parseStage(first as Value).argument);
  const scope = Scope.of(target, options.isClusterWide);
  const second = rest[0] === undefined ? undefined : parseStage(rest[0]);
  const hasFeatures = second?.name === FEATURES_STAGE;
  const features = parseFeatures(hasFeatures ? second.argument : Doc.EMPTY);
  if (features.copies && options.startAt !== undefined) {
    throw new CommandError('InvalidOptions', 'A snapshot is of the present, so it cannot have a startAtOperationTime');
  }
  const pipeline = new StreamPipeline(rest.slice(Number(hasFeatures)), environment);
  const live = features.liveFilter && liveQueryOf(features.liveFilter);
  const selection = new StreamSelection(scope, options, pipeline, features.partition, live, environment);
  const showsOrigin = (origin: Origin) => features.addsOrigins && maySee(origin);
  return { scope, options, features, environment, live, showsOrigin, pipeline, selection };
}
