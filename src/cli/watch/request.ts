import { describeScope, type Scope } from '../input/namespace.js';
import { featuresStages, laterStages } from './features/stage.js';
import { EXPANDED_OPERATIONS, type WatchFlags } from './flags.js';
import { includingDeletes, operationsOf, toEventFilter } from './match.js';
import type { Start } from './start.js';

const SPLIT_STAGE = '$changeStreamSplitLargeEvent';

/** What to ask a node for, wherever the stream starts. */
export interface StreamRequest {
  readonly scope: Scope;
  readonly options: { fullDocument?: string; fullDocumentBeforeChange?: string; showExpandedEvents?: true };
  readonly stages: readonly object[];
  /** Where the stream will fall short of what the flags seem to ask for. */
  readonly warnings: readonly string[];
}

export interface Circumstances {
  /** Whether the collection keeps pre- and post-images. False for a wider scope, where some may and some may not. */
  readonly keepsImages: boolean;
  /** Whether updates will be shown as a diff, which is better with the pre-image. */
  readonly showsDiffs: boolean;
}

export const imagesRecipe = ({ collection }: Scope): string =>
  `db.runCommand({collMod: ${JSON.stringify(collection ?? 'NAME')}, changeStreamPreAndPostImages: {enabled: true}})`;

/** The stages and images that make `--match` see updates and deletes as it sees inserts. */
function planMatch(flags: WatchFlags, keepsImages: boolean) {
  if (!flags.match) return { stages: [], shortfalls: [] };
  const { filter, readsDocument, readsBefore } = toEventFilter(flags.match);
  const wants = (operation: string): boolean =>
    [flags.op, operationsOf(filter)].every((operations) => operations?.includes(operation) ?? true);
  const readsUpdated = readsDocument && wants('update');
  const readsDeleted = readsDocument && !readsBefore && wants('delete');

  // With images on they are required, so that one which has expired ends the watch and is not a silent miss.
  const fullDocument =
    flags['full-document'] ?? (readsUpdated ? (keepsImages ? 'required' : 'updateLookup') : undefined);
  const before =
    flags.before ?? (readsDeleted || readsBefore ? (keepsImages ? 'required' : 'whenAvailable') : undefined);

  const shortfalls: string[] = [];
  if (readsUpdated && fullDocument === 'updateLookup') {
    shortfalls.push('judges an update by the document as it is when the event is read, which may be later');
  }
  if (readsUpdated && fullDocument === 'whenAvailable') shortfalls.push('misses any update that has no post-image');
  if (before === 'whenAvailable' && (readsDeleted || readsBefore)) {
    shortfalls.push(`misses any ${readsDeleted ? 'delete' : 'change'} that has no pre-image`);
  }
  const stages = [{ $match: readsDeleted ? includingDeletes(filter) : filter }];
  return { stages, fullDocument, before, shortfalls };
}

export function planRequest(
  scope: Scope,
  flags: WatchFlags,
  start: Start,
  { keepsImages, showsDiffs }: Circumstances,
): StreamRequest {
  const match = planMatch(flags, keepsImages);
  const lacksImages = scope.collection !== undefined && !keepsImages;
  const remedy = `${lacksImages ? `${describeScope(scope)} keeps no images. To keep them` : "To keep a collection's images"}: ${imagesRecipe(scope)}`;

  const warnings: string[] = [];
  if (match.shortfalls.length > 0) {
    warnings.push(`--match ${match.shortfalls.join(', and ')}.${keepsImages ? '' : `\n${remedy}`}`);
  } else if (lacksImages && (flags.before || flags['full-document']?.match(/^(whenAvailable|required)$/))) {
    warnings.push(remedy);
  }

  return {
    scope,
    options: {
      fullDocument: flags['full-document'] ?? match.fullDocument,
      fullDocumentBeforeChange: flags.before ?? match.before ?? (showsDiffs ? 'whenAvailable' : undefined),
      showExpandedEvents: flags.expanded || flags.op?.some((op) => EXPANDED_OPERATIONS.includes(op)) || undefined,
    },
    stages: [
      ...featuresStages(flags, start),
      ...(flags.op ? [{ $match: { operationType: { $in: flags.op } } }] : []),
      ...match.stages,
      ...laterStages(flags).filter((stage) => !stage.has(SPLIT_STAGE)),
      { [SPLIT_STAGE]: {} },
    ],
    warnings,
  };
}
