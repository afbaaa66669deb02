import type { Db } from 'mongodb';
import { findByIds, gather } from '../../../client/raw-reads.js';
import { byId, identityOf, idOf, type RawValue } from '../../../ejson/raw.js';
import type { CollectionName } from '../../../input/namespace.js';
import type { Refusal, Target } from '../../../mirror/target.js';
import type { Change } from '../copy/change.js';
import { afterUpdates, outcomesOf } from '../copy/outcomes.js';
import type { LookUp } from '../copy/settings.js';

/** The state that some events leave one collection's documents in. */
export interface Writes {
  readonly name: CollectionName;
  readonly removed: RawValue[];
  readonly inserted: Buffer[];
  readonly replaced: Buffer[];
}

/** A document that the target did not take. */
export class Refused extends Error {
  readonly code: number;

  constructor({ code, message }: Refusal<unknown>) {
    super(message);
    this.code = code;
  }
}

/**
 * Works out the last version of each document that these events, all of one collection, change.
 *
 * Updates are applied to the target's own copy. The source's present document may be from a later transaction, which
 * would then show in part, so it is used only where the target has no copy that the update fits.
 */
export async function writesOf(changes: readonly Change[], database: Db, lookUp: LookUp): Promise<Writes> {
  const { name } = changes[0] as Change;
  const outcomes = outcomesOf(changes);
  const unknown = outcomes.filter(({ base }) => base === undefined).map(({ id }) => id);
  const stored = byId(await gather(findByIds(database, name.collection, unknown)));

  const writes: Writes = { name, removed: [], inserted: [], replaced: [] };
  const lacking: RawValue[] = [];
  for (const { id, isNew, base, updates } of outcomes) {
    const document = afterUpdates(base === undefined ? stored.get(identityOf(id)) : base, updates);
    if (document) (isNew ? writes.inserted : writes.replaced).push(document);
    else (updates.length > 0 ? lacking : writes.removed).push(id);
  }
  // One that the source no longer has will be deleted by a later event.
  if (lacking.length > 0) for (const document of await lookUp(name, lacking)) writes.replaced.push(document);
  return writes;
}

export function checkWritten([refusal]: readonly Refusal<unknown>[]): void {
  if (refusal) throw new Refused(refusal);
}

/** The cheapest way, which fails if the target has a document that should be new, or if unique keys change hands. */
export async function writeInPlace(target: Target, { name, removed, inserted, replaced }: Writes): Promise<void> {
  checkWritten(await target.remove(name, removed));
  checkWritten(await target.replace(name, replaced));
  checkWritten(await target.insert(name, inserted));
}

/** Removes every old version before it writes a new one, so that no conflict is with what is about to go. */
export async function writeAfresh(target: Target, { name, removed, inserted, replaced }: Writes): Promise<void> {
  const documents = [...replaced, ...inserted];
  checkWritten(await target.remove(name, [...removed, ...documents.map(idOf)]));
  checkWritten(await target.insert(name, documents));
}

/** For a capped collection, which no transaction may write to. It does no harm if it is done twice. */
export const writeRepeatably = (target: Target, writes: Writes): Promise<void> =>
  writeInPlace(target, { ...writes, inserted: [], replaced: [...writes.replaced, ...writes.inserted] });
