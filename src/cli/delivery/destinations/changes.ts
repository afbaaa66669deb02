import { Type } from '../../../engine/base/bson/value.js';
import { asDocument, fieldOf, identityOf, pickFields, type RawValue, stringOf } from '../../ejson/raw.js';
import { type CollectionName, isInScope, namespaceOf, type Scope } from '../../input/namespace.js';
import { isInternal } from '../../mirror/catalog.js';
import { Rejection } from '../destination.js';

// What the destinations that keep a copy of collections make of events.

const DOCUMENT_OPERATIONS = new Set(['insert', 'update', 'replace', 'delete']);
const SCHEMA_OPERATIONS = new Set(['create', 'createIndexes', 'drop', 'rename', 'modify', 'dropIndexes']);
const FIELDS = ['operationType', 'ns', 'documentKey', 'fullDocument', 'updateDescription', 'live'];

/** Gives the source's present documents. */
export type LookUp = (name: CollectionName, ids: RawValue[]) => Promise<Buffer[]>;

export interface MirrorSettings {
  readonly uri: string;
  /** The key under which the destination keeps the position. */
  readonly job: string;
  readonly scope: Scope;
  /** Whether the stream copies a collection that is renamed into its scope, as one that began with a snapshot does. */
  readonly copiesNewcomers?: boolean;
  /** Whether a document is this worker's, if several share the stream. */
  readonly owns?: ((id: RawValue) => boolean) | undefined;
  readonly lookUp: LookUp;
}

/** An event, with the fields read that decide what it does. */
export interface Change {
  readonly event: RawValue;
  readonly operation: string;
  readonly name: CollectionName;
  readonly id: RawValue | undefined;
  readonly whole: RawValue | undefined;
  readonly description: RawValue | undefined;
  /** Whether the document was deleted, or has left a live query. */
  readonly isGone: boolean;
}

/** What some events make of one document. */
export interface Outcome {
  readonly id: RawValue;
  /** Whether the first of them inserts it, so that the target should not have it. */
  readonly isNew: boolean;
  /** The last version that an event gave whole: null if it was deleted, and undefined if none did. */
  base: Buffer | null | undefined;
  /** The descriptions of the updates since. */
  updates: RawValue[];
}

export const isOfDocument = ({ operation }: Change): boolean => DOCUMENT_OPERATIONS.has(operation);

const missing = (field: string): Rejection =>
  new Rejection(`the event has no ${field}, which a pipeline must leave in it`, true);

/** The collection that a field of an event, `ns` or `to`, names. */
export function nameIn(event: RawValue, field: string): CollectionName {
  const namespace = fieldOf(event, field);
  const [database, collection] = [stringOf(fieldOf(namespace, 'db')), stringOf(fieldOf(namespace, 'coll'))];
  if (database === undefined || collection === undefined) throw missing(field);
  return { database, collection };
}

/** Reads each event in one pass. Neighbours are mostly of one collection, and then share the object that names it. */
export class ChangeReader {
  #last: { readonly bytes: Buffer; readonly name: CollectionName; readonly isInternal: boolean } | undefined;

  /** Undefined for an event that changes nothing in a target, such as the end of a snapshot. */
  read(bytes: Buffer): Change | undefined {
    const [type, ns, key, whole, description, live] = pickFields(bytes, FIELDS);
    const operation = stringOf(type);
    if (operation === undefined) throw missing('operationType');
    if (!DOCUMENT_OPERATIONS.has(operation) && !SCHEMA_OPERATIONS.has(operation)) return undefined;
    const event = asDocument(bytes);
    if (!ns) throw missing('ns');
    if (!this.#last?.bytes.equals(ns.bytes)) {
      const name = nameIn(event, 'ns');
      this.#last = { bytes: ns.bytes, name, isInternal: isInternal(name.database) };
    }
    if (this.#last.isInternal) return undefined;
    const isGone = operation === 'delete' || stringOf(live) === 'leave';
    return { event, operation, name: this.#last.name, id: fieldOf(key, '_id'), whole, description, isGone };
  }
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

/** Folds the changes to one collection's documents into one outcome for each document. */
export function outcomesOf(changes: readonly Change[]): Outcome[] {
  const outcomes = new Map<string, Outcome>();
  for (const { operation, id, whole, description, isGone } of changes) {
    if (!id) throw missing('documentKey');
    const key = identityOf(id);
    let outcome = outcomes.get(key);
    if (!outcome) {
      outcome = { id, isNew: operation === 'insert', base: undefined, updates: [] };
      outcomes.set(key, outcome);
    }
    // An update's `fullDocument` is null if it was looked up too late.
    if (isGone || (whole?.type === Type.object && fieldOf(whole, '_id'))) {
      outcome.base = isGone ? null : whole?.bytes;
      outcome.updates.length = 0;
    } else if (description) outcome.updates.push(description);
    else throw missing('fullDocument with its _id');
  }
  return [...outcomes.values()];
}

/** Rejects a rename that brings documents which no event holds. */
export function checkRename(
  { event, name: from }: Change,
  { scope, copiesNewcomers }: Pick<MirrorSettings, 'scope' | 'copiesNewcomers'>,
): void {
  if (copiesNewcomers || isInScope(from, scope)) return;
  const to = namespaceOf(nameIn(event, 'to'));
  const problem = `${namespaceOf(from)} was not watched, so the documents that it brings to ${to} are in no event`;
  throw new Rejection(problem, true);
}
