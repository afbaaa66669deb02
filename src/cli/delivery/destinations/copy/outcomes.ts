import { Doc } from '../../../../engine/base/bson/document.js';
import { replayUpdate } from '../../../../engine/query/update/replay.js';
import { identityOf, type RawValue } from '../../../ejson/raw.js';
import { namespaceOf } from '../../../input/namespace.js';
import { type Change, missing } from './change.js';

/** What some events make of one document. */
export interface Outcome {
  readonly id: RawValue;
  /** Whether the first of them inserts it, so that the copy should not have it yet. */
  readonly isNew: boolean;
  /** The last version that an event gave whole: null if it was deleted, and undefined if none did. */
  readonly base: Buffer | null | undefined;
  /** The descriptions of the updates since. */
  readonly updates: RawValue[];
}

export function byCollection(changes: readonly Change[]): Change[][] {
  const groups = new Map<string, Change[]>();
  let group: Change[] = [];
  for (const change of changes) {
    if (group.at(-1)?.name !== change.name) {
      group = groups.get(namespaceOf(change.name)) ?? [];
      groups.set(namespaceOf(change.name), group);
    }
    group.push(change);
  }
  return [...groups.values()];
}

/** Whether each change inserts a whole document, as in a snapshot or a load. No two are then of the same document. */
export const areAllInserts = (changes: readonly Change[]): boolean =>
  changes.every(
    ({ operation, idElement, documentAt, isGone }) => operation === 'insert' && idElement && documentAt && !isGone,
  );

/** Folds the changes to one collection's documents into one outcome for each document. */
export function outcomesOf(changes: readonly Change[]): Outcome[] {
  if (areAllInserts(changes)) return changes.map((change) => folded(undefined, change, change.id as RawValue));
  const outcomes = new Map<string, Outcome>();
  for (const change of changes) {
    const { id } = change;
    if (!id) throw missing('documentKey');
    const key = identityOf(id);
    outcomes.set(key, folded(outcomes.get(key), change, id));
  }
  return [...outcomes.values()];
}

function folded(before: Outcome | undefined, change: Change, id: RawValue): Outcome {
  const { operation, document, isGone } = change;
  const isNew = before?.isNew ?? operation === 'insert';
  if (isGone || document) return { id, isNew, base: isGone ? null : document, updates: [] };
  const description = change.field('updateDescription');
  if (!description) throw missing('fullDocument with its _id');
  before?.updates.push(description);
  return before ?? { id, isNew, base: undefined, updates: [description] };
}

/** The document after some updates. Undefined if one does not fit, which shows that it was made to another version. */
export function afterUpdates(document: Buffer | null | undefined, updates: readonly RawValue[]): Buffer | undefined {
  if (!document || updates.length === 0) return document ?? undefined;
  let result: Doc | undefined = Doc.read(document);
  for (const { bytes } of updates) {
    const description = Doc.read(bytes);
    result &&= replayUpdate(result, description, description.get('disambiguatedPaths') as Doc | undefined);
  }
  return result?.toBytes();
}
