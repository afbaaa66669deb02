import { asDocument, fieldOf, type RawValue, stringOf } from '../../../ejson/raw.js';
import { operationOf, tokenOf } from '../../../events/event.js';
import { commitOf, type Token } from '../../../events/token.js';
import type { CollectionName } from '../../../input/namespace.js';
import { isInternal } from '../../../mirror/catalog.js';
import { type Batch, Rejection } from '../../destination.js';

const DOCUMENT_OPERATIONS = new Set(['insert', 'update', 'replace', 'delete']);
/** A transaction may hold these too, for a collection that it makes. */
const CREATIONS = new Set(['create', 'createIndexes']);
const SCHEMA_OPERATIONS = new Set([...CREATIONS, 'drop', 'rename', 'modify', 'dropIndexes']);

/** An event, with the fields read that decide where it goes. */
export interface Change {
  readonly event: RawValue;
  readonly operation: string;
  readonly name: CollectionName;
}

/**
 * What can be written at once. No transaction can hold a change of schema, so one begins a step: it is made first, and
 * then the position moves past it.
 */
export interface Step {
  /** Each can be made twice without harm, for as long as no later step has committed. */
  readonly schemaChanges: Change[];
  /** They commit together with the position. */
  readonly documentChanges: Change[];
  /** All the events that the step passes. */
  readonly events: Buffer[];
  position: Token;
}

/** The collection that a field of an event, `ns` or `to`, names. */
export function nameIn(event: RawValue, field: string): CollectionName {
  const namespace = fieldOf(event, field);
  const [database, collection] = [stringOf(fieldOf(namespace, 'db')), stringOf(fieldOf(namespace, 'coll'))];
  if (database === undefined || collection === undefined) throw missing(field);
  return { database, collection };
}

export const missing = (field: string): Rejection =>
  new Rejection(`the event has no ${field}, which a pipeline must leave in it`, true);

export function stepsOf({ events, position }: Pick<Batch, 'events' | 'position'>): Step[] {
  const emptyStep = (): Step => ({ schemaChanges: [], documentChanges: [], events: [], position });
  const steps = [emptyStep()];
  for (const [at, bytes] of events.entries()) {
    const change = changeOf(bytes);
    const isOfSchema = change !== undefined && SCHEMA_OPERATIONS.has(change.operation);
    let step = steps.at(-1) as Step;
    if (step.events.length > 0 && (isOfSchema || isAlone(step))) {
      const before = tokenOf(events[at - 1] as Buffer);
      // A collection that a transaction makes is made ahead of it, so that the transaction stays whole.
      const isWithinCommit =
        isOfSchema && CREATIONS.has(change.operation) && commitOf(before) === commitOf(tokenOf(bytes));
      if (!isWithinCommit) {
        step.position = before;
        step = emptyStep();
        steps.push(step);
      }
    }
    step.events.push(bytes);
    if (change) (isOfSchema ? step.schemaChanges : step.documentChanges).push(change);
  }
  return steps;
}

/** Writes to a capped collection precede their step's commit, so a drop or a rename that is made again would undo them. */
const isAlone = ({ schemaChanges: [first] }: Step): boolean => first !== undefined && !CREATIONS.has(first.operation);

/** Undefined for an event that changes nothing in a target, such as the end of a snapshot. */
function changeOf(bytes: Buffer): Change | undefined {
  const operation = operationOf(bytes);
  if (operation === undefined) throw missing('operationType');
  if (!DOCUMENT_OPERATIONS.has(operation) && !SCHEMA_OPERATIONS.has(operation)) return undefined;
  const event = asDocument(bytes);
  const name = nameIn(event, 'ns');
  return isInternal(name.database) ? undefined : { event, operation, name };
}
