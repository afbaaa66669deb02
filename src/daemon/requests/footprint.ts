import { Doc } from '../../engine/base/bson/document.js';
import { isArray, type Value } from '../../engine/base/bson/value.js';
import { MEMORY, noRoomForQuery, SMALL_BYTES_MAX } from '../../engine/base/memory.js';
import { Reservation } from '../../engine/base/structures/memory-pool.js';
import type { Sliced } from '../../engine/base/structures/sliced.js';
import { compiledBytesOf } from '../../engine/query/footprint.js';
import { prepareLongLists } from '../../engine/query/match/long-lists.js';

/** The fields of commands, and of their statements, that are compiled. Documents that are only stored are not. */
const COMPILED = new Set([
  'arrayFilters',
  'fields',
  'filter',
  'let',
  'partialFilterExpression',
  'pipeline',
  'projection',
  'q',
  'query',
  'validator',
]);
/** An update is compiled likewise if it is a pipeline. */
const UPDATES = new Set(['u', 'update', 'updateMods']);
const STATEMENTS = new Set(['deletes', 'indexes', 'ops', 'updates']);
/** A shorter statement is small whatever it says. */
const WEIGHED_STATEMENT_BYTES_MIN = 1024;

/** About how much memory a command holds once it is compiled. Throws if any part of it is too complex. */
export function footprintOf(command: Doc): number {
  let bytes = 0;
  for (const [name, value] of command.fields) {
    if (typeof value !== 'object') continue;
    if (COMPILED.has(name) || (isArray(value) && UPDATES.has(name))) bytes += compiledBytesOf(value);
    else if (isArray(value) && STATEMENTS.has(name)) bytes += largestFootprintOf(value);
    else if (name === 'explain' && value instanceof Doc) bytes += footprintOf(value);
  }
  return bytes;
}

/** Statements are compiled one at a time. */
function largestFootprintOf(statements: readonly Value[]): number {
  let largest = 0;
  for (const statement of statements) {
    if (!(statement instanceof Doc) || statement.byteLength < WEIGHED_STATEMENT_BYTES_MIN) continue;
    largest = Math.max(largest, footprintOf(statement));
  }
  return largest;
}

/** A command with a smaller footprint compiles in a few milliseconds. */
export const PREPARED_FOOTPRINT_BYTES_MIN = 1024 * 1024;

/** Does, in slices, the longest part of compiling a large command. */
export function* prepareCommand(command: Doc): Sliced {
  for (const [name, value] of command.fields) {
    if (COMPILED.has(name)) yield* prepareLongLists(value);
    else if (name === 'explain' && value instanceof Doc) yield* prepareCommand(value);
    else if (isArray(value) && STATEMENTS.has(name)) {
      // Only one statement's lists are counted, so those of a batch are left to be compiled in their turn.
      const [statement] = value;
      if (value.length === 1 && statement instanceof Doc) yield* prepareCommand(statement);
    }
  }
}

/** Takes room for a command before it is compiled, or refuses it. A small one needs none. */
export function reserveFootprint(bytes: number): Reservation | undefined {
  if (bytes <= SMALL_BYTES_MAX) return undefined;
  const pool = MEMORY.queries;
  if (pool.usedBytes + bytes > pool.bytesMax) throw noRoomForQuery();
  const reservation = new Reservation(pool);
  reservation.add(bytes);
  return reservation;
}
