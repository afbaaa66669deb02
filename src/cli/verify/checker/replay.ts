import { type ChangeEvent, type Stamped, type Target, targetOf } from './evidence.js';
import { compareTimes } from './streams.js';
import { type Violation, violation } from './violation.js';

/** What one event did to one document of a copy that is built from the stream alone. */
export interface Change {
  /** Its place among all the changes. */
  readonly index: number;
  readonly event: ChangeEvent;
  readonly target: Target;
  readonly before: Stamped | undefined;
  readonly after: Stamped | undefined;
  /** How many documents its collection holds afterwards. */
  readonly size: number;
}

/** Applies the events to an empty database. A drop is a change to each document that it removes. */
export function replay(events: readonly ChangeEvent[]): Change[] {
  const collections = new Map<string, Map<number, Stamped>>();
  const changes: Change[] = [];
  for (const event of events) {
    const documents = collections.get(event.ns.coll) ?? new Map<number, Stamped>();
    collections.set(event.ns.coll, documents);
    const dropped = event.operationType === 'drop' ? [...documents.keys()] : [];
    for (const id of event.documentKey ? [event.documentKey._id] : dropped) {
      const before = documents.get(id);
      const after = applyEvent(event, before);
      if (after) documents.set(id, after);
      else documents.delete(id);
      const target = targetOf(event.ns.coll, id);
      changes.push({ index: changes.length, event, target, before, after, size: documents.size });
    }
  }
  return changes;
}

/** Workloads keep their documents flat, so a description names only top-level fields. */
function applyEvent(
  { updateDescription, fullDocument }: ChangeEvent,
  before: Stamped | undefined,
): Stamped | undefined {
  if (!updateDescription) return fullDocument;
  const after = { ...before, ...updateDescription.updatedFields };
  for (const name of updateDescription.removedFields) Reflect.deleteProperty(after, name);
  return after as Stamped;
}

/** Each change follows from the one before it, and each commit leaves the total balance as it was. */
export function* checkReplay(changes: readonly Change[]): Generator<Violation> {
  let commit: ChangeEvent[] = [];
  let gain = 0;
  for (const { index, event, target, before, after } of changes) {
    if ((event.operationType === 'insert') === (before !== undefined)) {
      const state = before ? 'exists' : 'does not exist';
      yield violation('replay', `The ${event.operationType} of ${target} comes when it ${state}.`, event);
    } else if (before && after) {
      if (after.version !== before.version + 1) {
        yield violation('lost-update', `${target} went from version ${before.version} to ${after.version}.`, event);
      }
      gain += (after.balance ?? 0) - (before.balance ?? 0);
    }
    commit.push(event);
    const next = changes[index + 1];
    if (next && compareTimes(event, next.event) === 0) continue;
    if (gain !== 0) yield violation('conservation', `A commit changed the total balance by ${gain}.`, ...commit);
    commit = [];
    gain = 0;
  }
}

/** `Map.groupBy`, which Node 20 lacks. Changes without a key are left out. */
export function groupChanges<Key>(changes: readonly Change[], keyOf: (change: Change) => Key | undefined) {
  const groups = new Map<Key, [Change, ...Change[]]>();
  for (const change of changes) {
    const key = keyOf(change);
    if (key !== undefined && !groups.get(key)?.push(change)) groups.set(key, [change]);
  }
  return groups;
}
