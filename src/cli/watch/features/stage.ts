import { parseProgress } from '../../../engine/services/streams/snapshot/progress.js';
import { compareTokens, parseTokenText } from '../../../engine/storage/history/token.js';
import { type Fields, isFields } from '../../ejson/parse.js';
import type { Token } from '../../events/token.js';
import { namespaceOf, type Scope } from '../../input/namespace.js';
import type { WatchFlags } from '../flags.js';
import type { Start } from '../start.js';

const FEATURES_STAGE = '$tesela';

/** How many documents a snapshot had passed at a token, if it was under way. */
export function copiedAt(token: Token): number | undefined {
  try {
    const { copy } = parseTokenText(token);
    return copy === undefined ? undefined : parseProgress(copy).count;
  } catch {
    // The node says what is wrong with it.
    return undefined;
  }
}

/** Unlike their text, this disregards which reader of a consumer each was given to. */
export const isAfter = (a: Token, b: Token): boolean => compareTokens(parseTokenText(a), parseTokenText(b)) > 0;

/** The stage that the flags ask for, joined with any in `--pipeline`. A snapshot that is resumed needs no flag. */
export function featuresStages({ snapshot, consumer, partition, pipeline }: WatchFlags, start: Start): Fields[] {
  const given = pipeline?.[0]?.get(FEATURES_STAGE);
  const copies = snapshot || ('token' in start && copiedAt(start.token) !== undefined);
  const asked = Object.entries({ snapshot: copies || undefined, consumer, partition });
  const features = new Map([...(isFields(given) ? given : []), ...asked.filter(([, value]) => value !== undefined)]);
  return features.size > 0 ? [new Map([[FEATURES_STAGE, features]])] : [];
}

export const laterStages = ({ pipeline = [] }: WatchFlags): Fields[] =>
  pipeline.slice(Number(isFields(pipeline[0]?.get(FEATURES_STAGE))));

/** What a saved position is of. Each partition of a stream has its own. */
export const followedBy = (scope: Scope, { partition }: WatchFlags): string =>
  `${namespaceOf(scope)}${partition ? ` (partition ${partition.index}/${partition.of})` : ''}`;
