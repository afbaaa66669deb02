import { type OperationId, type Origin, operationOf } from '../../../base/origin.js';

// What has happened to a document since the operation that is to be undone. Each later operation gives it a new version,
// except that an undo brings back the version from before the operation that it undoes. So a document that was changed
// and then put back by `undo` can be undone further, while one that a client wrote back to the same bytes cannot.

/** The `command` of an undo's origin. Its `comment` is the operation that it undoes. */
export const UNDO_COMMAND = 'undo';

/** A document with more later operations than this counts as changed for good. */
const OPERATIONS_MAX = 64;

/** The versions before and after the operation itself. Later ones are numbered from 1. */
const [ORIGINAL, WRITTEN] = [-1, 0];

interface Log {
  version: number;
  /** Each later operation, in order, with the version that it found. */
  readonly found: [OperationId, number][];
}

/** A `Log` as JSON, or empty if nothing has happened. */
export type LaterChanges = string;

const parse = (later: LaterChanges): Log => (later ? JSON.parse(later) : { version: WRITTEN, found: [] });

export function withChange(later: LaterChanges, origin: Origin, undoing: OperationId): LaterChanges {
  const log = parse(later);
  const operation = operationOf(origin);
  if (log.found.length > OPERATIONS_MAX || log.found.at(-1)?.[0] === operation) return later;
  const undone = origin.get('command') === UNDO_COMMAND ? origin.get('comment') : undefined;
  const restored = undone === undoing ? ORIGINAL : log.found.find(([each]) => each === undone)?.[1];
  const count = log.found.push([operation, log.version]);
  log.version = restored === undefined || count > OPERATIONS_MAX ? count : restored;
  return JSON.stringify(log);
}

/**
 * - `unchanged`: it is as the operation left it.
 * - `undone`: an earlier undo has put it back, or has begun to if the operation changed it several times.
 * - `superseded`: it was put back, and has been changed from there.
 * - `changed`: it has been changed from how the operation left it.
 */
export type Standing = 'unchanged' | 'undone' | 'superseded' | 'changed';

export function standingOf(later: LaterChanges): Standing {
  const { version, found } = parse(later);
  if (version === WRITTEN) return 'unchanged';
  if (version === ORIGINAL) return 'undone';
  return found.findLast(([, each]) => each <= WRITTEN)?.[1] === ORIGINAL ? 'superseded' : 'changed';
}
