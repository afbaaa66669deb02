import { asDocument, beginsWith, FieldFinder, fieldOf, identityOf, type RawValue, stringOf } from '../../ejson/raw.js';
import { type CollectionName, isInScope, namespaceOf, type Scope } from '../../input/namespace.js';
import { isInternal } from '../../mirror/catalog.js';
import { Rejection } from '../destination.js';

// What the destinations that keep a copy of collections make of events.

const DOCUMENT_OPERATIONS = new Set(['insert', 'update', 'replace', 'delete']);
const SCHEMA_OPERATIONS = new Set(['create', 'createIndexes', 'drop', 'rename', 'modify', 'dropIndexes']);
const FIELDS = ['operationType', 'ns', 'documentKey', 'fullDocument', 'updateDescription', 'live'] as const;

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
  /** The document, if the event has it whole. */
  readonly whole: Buffer | undefined;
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
  readonly base: Buffer | null | undefined;
  /** The descriptions of the updates since. */
  readonly updates: RawValue[];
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

/** Neighbouring events mostly have the same operation and collection, which are then decoded only once. */
export class ChangeReader {
  readonly #fields = new FieldFinder(FIELDS);
  #operation: { readonly raw: RawValue; readonly text: string; readonly matters: boolean } | undefined;
  #namespace: { readonly raw: RawValue; readonly name: CollectionName; readonly matters: boolean } | undefined;

  /** Undefined for an event that changes nothing in a target, such as the end of a snapshot. */
  read(bytes: Buffer): Change | undefined {
    const fields = this.#fields;
    const event = asDocument(bytes);
    fields.scan(bytes);
    if (!this.#operation || !fields.equals('operationType', this.#operation.raw)) {
      const raw = fields.get('operationType');
      const text = stringOf(raw);
      if (!raw || text === undefined) throw missing('operationType');
      this.#operation = { raw, text, matters: DOCUMENT_OPERATIONS.has(text) || SCHEMA_OPERATIONS.has(text) };
    }
    if (!this.#operation.matters) return undefined;
    if (!this.#namespace || !fields.equals('ns', this.#namespace.raw)) {
      const name = nameIn(event, 'ns');
      this.#namespace = { raw: fields.get('ns') as RawValue, name, matters: !isInternal(name.database) };
    }
    if (!this.#namespace.matters) return undefined;

    const operation = this.#operation.text;
    const whole = fields.get('fullDocument');
    return {
      event,
      operation,
      name: this.#namespace.name,
      id: fieldOf(fields.get('documentKey'), '_id'),
      // An update's `fullDocument` is null if it was looked up too late.
      whole: whole && (beginsWith(whole, '_id') || fieldOf(whole, '_id')) ? whole.bytes : undefined,
      description: fields.get('updateDescription'),
      isGone: operation === 'delete' || stringOf(fields.get('live')) === 'leave',
    };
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
  // Inserts alone are each of another document, so a snapshot or a load needs no look-ups.
  if (changes.every(({ operation }) => operation === 'insert'))
    return changes.map((change) => folded(undefined, change));
  const outcomes = new Map<string, Outcome>();
  for (const change of changes) {
    const key = change.id ? identityOf(change.id) : '';
    outcomes.set(key, folded(outcomes.get(key), change));
  }
  return [...outcomes.values()];
}

function folded(before: Outcome | undefined, { operation, id, whole, description, isGone }: Change): Outcome {
  if (!id) throw missing('documentKey');
  const isNew = before?.isNew ?? operation === 'insert';
  if (isGone || whole) return { id, isNew, base: isGone ? null : whole, updates: [] };
  if (!description) throw missing('fullDocument with its _id');
  before?.updates.push(description);
  return before ?? { id, isNew, base: undefined, updates: [description] };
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
