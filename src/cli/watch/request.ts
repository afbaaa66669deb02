import { type Fields, isFields } from '../ejson/values.js';
import { EXPANDED_OPERATIONS } from '../events/operation-types.js';
import { copiedAt } from '../events/token-parts.js';
import { Failure } from '../failure.js';
import { describeScope, type Scope } from '../input/namespace.js';
import type { WatchFlags } from './flags.js';
import { isDelivering, isExclusive, isToDatabase, type Job } from './job.js';
import {
  changesOfFormerMatches,
  dropsAndRenames,
  includingDeletes,
  membershipOf,
  toEventFilter,
  wants,
} from './match.js';
import type { Start } from './start.js';

const FEATURES_STAGE = '$tesela';
const SPLIT_STAGE = '$changeStreamSplitLargeEvent';

/** An update whose document could not be looked up is followed by a delete. One that leaves a live query needs none. */
const WHOLE_DOCUMENTS_ONLY = [
  { $match: { $or: [{ operationType: { $ne: 'update' } }, { fullDocument: { $ne: null } }, { live: 'leave' }] } },
  { $unset: 'updateDescription' },
];

export const IMAGES_HINT =
  'To keep images from now on, run `tesela config set images on`, or turn on changeStreamPreAndPostImages with collMod.';

/** What to ask a node for, wherever the stream starts. */
export interface StreamRequest {
  readonly scope: Scope;
  readonly options: { fullDocument?: string; fullDocumentBeforeChange?: string; showExpandedEvents?: true };
  readonly stages: readonly object[];
  /** Where the stream will fall short of what the flags seem to ask for. */
  readonly warnings: readonly string[];
}

export interface Circumstances {
  /** Whether it is known that nothing in the scope keeps pre- and post-images. */
  readonly lacksImages: boolean;
  /** Whether updates will be shown as a diff, which is better with the pre-image. */
  readonly showsDiffs: boolean;
}

/** The stage that the flags ask for, joined with any in `--pipeline`. A snapshot that is resumed needs no flag. */
function featuresStages({ flags, line }: Job, start: Start): Fields[] {
  const { snapshot, consumer, partition, pipeline } = flags;
  const given = pipeline?.[0]?.get(FEATURES_STAGE);
  const asked = {
    snapshot: snapshot || ('token' in start && copiedAt(start.token) !== undefined) || undefined,
    live: flags.live,
    origin: flags.origin || undefined,
    partition,
    consumer,
    began: consumer === undefined ? undefined : line.began,
    exclusive: isExclusive(flags) || undefined,
    // A database gets each event exactly once, so it needs ids only for its dead letters, which may be repeated.
    eventIds: isDelivering(flags) ? !isToDatabase(flags) || flags['dead-letter'] !== undefined : undefined,
  };
  const features = [...(isFields(given) ? given : []), ...Object.entries(asked)];
  const defined = new Map(features.filter(([, value]) => value !== undefined));
  return defined.size > 0 ? [new Map([[FEATURES_STAGE, defined]])] : [];
}

const laterStages = ({ pipeline = [] }: WatchFlags): Fields[] =>
  pipeline.filter((stage, at) => !stage.has(SPLIT_STAGE) && !(at === 0 && isFields(stage.get(FEATURES_STAGE))));

/** Whether `--pipeline` may change events, and not only choose among them. */
const reshapes = (flags: WatchFlags): boolean => laterStages(flags).some((stage) => !stage.has('$match'));

/**
 * The stages and images that make `--match` see updates and deletes as it sees inserts. Images are required, so that one
 * which is missing ends the watch. Only `--full-document` and `--before` settle for less.
 */
function planMatch({ scope, flags, line }: Job, lacksImages: boolean) {
  if (!flags.match) return { stages: [], shortfalls: [] };
  const { filter, readsDocument, readsBefore } = toEventFilter(flags.match);
  const readsUpdated = readsDocument && wants(flags, filter, 'update');
  const readsDeleted = readsDocument && !readsBefore && wants(flags, filter, 'delete');
  const removesLeavers = membershipOf(flags) !== undefined;

  const chosen = flags['full-document'];
  const fullDocument = chosen ?? (readsUpdated ? 'required' : undefined);
  const beforeMode = chosen === undefined || chosen === 'required' ? 'required' : 'whenAvailable';
  const before = flags.before ?? (readsDeleted || readsBefore || removesLeavers ? beforeMode : undefined);
  if (lacksImages && !chosen && (readsUpdated || readsDeleted || readsBefore || removesLeavers)) {
    throw new Failure(
      'usage',
      `--match needs images to judge updates and deletes, and ${describeScope(scope)} keeps none.`,
      `${IMAGES_HINT}\nTo judge an update by the document as it is now, and miss deletes, run ` +
        `${line.adding({ flag: 'full-document', value: 'updateLookup' })}.`,
    );
  }

  const shortfalls: string[] = [];
  if (readsUpdated && fullDocument === 'updateLookup') {
    shortfalls.push('judges an update by the document as it is when the event is read, which may be later');
  }
  if (readsUpdated && fullDocument === 'whenAvailable') shortfalls.push('misses any update that has no post-image');
  if (before === 'whenAvailable' && (readsDeleted || readsBefore)) {
    shortfalls.push(`misses any ${readsDeleted ? 'delete' : 'change'} that has no pre-image`);
  }
  if (before === 'whenAvailable' && removesLeavers) {
    shortfalls.push('leaves a document in the copy if it stops matching and has no pre-image');
  }
  const matching = readsDeleted ? includingDeletes(filter) : filter;
  const removals = [dropsAndRenames(filter), ...(removesLeavers ? [changesOfFormerMatches(filter)] : [])];
  const stages = [{ $match: isToDatabase(flags) ? { $or: [matching, ...removals] } : matching }];
  return { stages, fullDocument, before, shortfalls };
}

/** A database applies an update's description to its own copy, which would bring back what a pipeline has taken out. */
function checkReshaping({ flags, line }: Job): void {
  if (!isToDatabase(flags) || !reshapes(flags) || flags.live) return;
  if (membershipOf(flags)) {
    throw new Failure(
      'usage',
      'With a pipeline that changes events, --match cannot tell when a document stops matching, so the copy would keep it.',
      'Give the same filter to --live instead.',
    );
  }
  if (/^(updateLookup|required)$/.test(flags['full-document'] ?? '')) return;
  throw new Failure(
    'usage',
    'A pipeline that changes events must be given whole documents. Otherwise an update could bring back a field that the pipeline removes.',
    `Run ${line.adding({ flag: 'full-document', value: 'updateLookup' })}, or with images use --full-document required.`,
  );
}

export function planRequest(job: Job, start: Start, { lacksImages, showsDiffs }: Circumstances): StreamRequest {
  const { scope, flags } = job;
  checkReshaping(job);
  const match = planMatch(job, lacksImages);
  const remedy = `${describeScope(scope)} keeps no images. ${IMAGES_HINT}`;

  const warnings: string[] = [];
  if (match.shortfalls.length > 0) {
    warnings.push(`--match ${match.shortfalls.join(', and ')}.${lacksImages ? `\n${remedy}` : ''}`);
  } else if (lacksImages && (flags.before || flags['full-document']?.match(/^(whenAvailable|required)$/))) {
    warnings.push(remedy);
  }

  const isExpanded = flags.expanded || isToDatabase(flags) || flags.op?.some((op) => EXPANDED_OPERATIONS.includes(op));
  return {
    scope,
    options: {
      fullDocument: flags['full-document'] ?? match.fullDocument,
      fullDocumentBeforeChange: flags.before ?? match.before ?? (showsDiffs ? 'whenAvailable' : undefined),
      showExpandedEvents: isExpanded || undefined,
    },
    stages: [
      ...featuresStages(job, start),
      ...(flags.op ? [{ $match: { operationType: { $in: flags.op } } }] : []),
      ...match.stages,
      ...(isToDatabase(flags) && reshapes(flags) ? WHOLE_DOCUMENTS_ONLY : []),
      ...laterStages(flags),
      { [SPLIT_STAGE]: {} },
    ],
    warnings,
  };
}
