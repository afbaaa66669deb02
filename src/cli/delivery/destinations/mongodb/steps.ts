import { tokenOf } from '../../../events/event.js';
import { commitOf, type Token } from '../../../events/token.js';
import type { Batch } from '../../destination.js';
import type { Change, ChangeReader } from '../copy/change.js';

/** A transaction may hold these too, for a collection that it makes. */
const CREATIONS = new Set(['create', 'createIndexes']);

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

export function stepsOf({ events, position }: Pick<Batch, 'events' | 'position'>, reader: ChangeReader): Step[] {
  const emptyStep = (): Step => ({ schemaChanges: [], documentChanges: [], events: [], position });
  const steps = [emptyStep()];
  for (const [at, bytes] of events.entries()) {
    const change = reader.read(bytes);
    const isOfSchema = change !== undefined && !change.isOfDocument;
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
