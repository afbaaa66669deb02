import type { Doc } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import type { Namespace } from '../../base/namespace.js';
import type { Origin } from '../../base/origin.js';
import type { WriteCore } from '../../cluster/core.js';
import { type EvaluationOptions, environmentFor } from '../../execution/reads/environment.js';
import { notAView } from '../../execution/schema/change.js';
import { parseStage } from '../../query/pipeline/stages.js';
import { endOf, positionBefore, progressToken, type Token } from '../../storage/history/token.js';
import type { Claimant } from './consumers/change.js';
import { ConsumerStream } from './consumers/consumer-stream.js';
import type { Attendance } from './consumers/takeover.js';
import { firstProgress, formatProgress } from './copy-progress.js';
import { LiveQuery } from './filters/live-query.js';
import { planStream, type StreamPlan } from './plan.js';
import { checkToken } from './resuming.js';
import { progressAt } from './snapshot/resume.js';
import { ChangeStream } from './stream.js';
import type { Waiters } from './waking/waiters.js';

export const isStreamPipeline = ([first]: readonly Value[]): boolean =>
  first !== undefined && parseStage(first).name === '$changeStream';

export interface StreamRequest extends EvaluationOptions {
  /** Has no collection name for a database or the cluster. */
  readonly target: Namespace;
  /** Begins with `$changeStream`. */
  readonly pipeline: readonly Value[];
  readonly claimant: Claimant;
  /** Whether the client has the right to know this origin. */
  maySee(origin: Origin): boolean;
  takeAttendance(): Promise<Attendance>;
}

/**
 * Opens a stream. Without a starting point it delivers every write begun after this returns, and none that was
 * acknowledged before it was called.
 */
export async function openStream(core: WriteCore, waiters: Waiters, request: StreamRequest): Promise<ChangeStream> {
  // A stream does not inherit its collection's collation.
  const environment = environmentFor(core, undefined, request);
  // The plan depends on the collection's collation, so the catalog must be current.
  await core.barrier();
  const liveQueryOf = (filter: Doc) => new LiveQuery(filter, request, environment, core.state.catalog);
  const plan = planStream(request.target, request.pipeline, { environment, liveQueryOf, maySee: request.maySee });
  const { token } = plan.options;
  const { consumer } = plan.features;
  if (token) checkToken(core, plan.scope, token);
  notAView(core.state.catalog.get(request.target));
  const isResuming =
    token !== undefined || (consumer !== undefined && core.state.consumers.get(consumer) !== undefined);
  // A stream that resumes may be on its way to the drop of its collection.
  if (!isResuming || !plan.scope.namespace || core.state.catalog.get(plan.scope.namespace))
    plan.live?.checkImagesIn(plan.scope);
  const asked = token ?? firstToken(core, plan);
  if (consumer !== undefined) {
    const opening = { name: consumer, plan, asked, claimant: request.claimant };
    return ConsumerStream.open(core, waiters, opening, request.takeAttendance);
  }
  const start = { ...asked, reader: undefined };
  core.replica.history.checkHeld(positionBefore(start));
  return new ChangeStream(core, waiters, plan, start, await progressAt(core, plan, start));
}

function firstToken({ state, replica }: WriteCore, { scope, options: { startAt }, features, live }: StreamPlan): Token {
  const copy = features.copies ? formatProgress(firstProgress(scope.name, features.partition)) : undefined;
  const position = endOf(startAt === undefined ? replica.time : Math.max(0, startAt - 1));
  return progressToken(position, { clusterId: state.head.clusterId, query: live?.digest, copy });
}
