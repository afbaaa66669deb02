import type { Collation } from '../../engine/base/bson/collation.js';
import { Doc } from '../../engine/base/bson/document.js';
import { isArray, type Value } from '../../engine/base/bson/value.js';
import { MEMORY, noRoomForQuery, SMALL_BYTES_MAX } from '../../engine/base/memory.js';
import { Reservation } from '../../engine/base/structures/memory-pool.js';
import type { Sliced } from '../../engine/base/structures/sliced.js';
import { compiledBytesOf } from '../../engine/query/footprint.js';
import {
  collationToPrepareUnder,
  PREPARED_STATEMENT_BYTES_MIN,
  prepareSpec,
  prepareUpdate,
} from '../../engine/query/prepare.js';
import type { Request } from './request.js';

/** The fields of commands, and of their statements, that are compiled. Documents that are only stored are not. */
const COMPILED = new Set([
  'arrayFilters',
  'fields',
  'filter',
  'hint',
  'let',
  'partialFilterExpression',
  'pipeline',
  'projection',
  'q',
  'query',
  'sort',
  'validator',
]);
/** An update is compiled likewise, but for a replacement. */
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
    else if (UPDATES.has(name) && holdsOperators(value)) bytes += compiledBytesOf(value, 'update');
    else if (isArray(value) && STATEMENTS.has(name)) bytes += footprintOfBatch(value);
    else if (name === 'explain' && value instanceof Doc) bytes += footprintOf(value);
  }
  return bytes;
}

const holdsOperators = (update: Value): update is Doc =>
  update instanceof Doc && update.toBytes()[5] === '$'.charCodeAt(0);

/** A statement that is long enough to be prepared stays so until its batch ends. */
const isPrepared = (statement: Value): statement is Doc =>
  statement instanceof Doc && statement.byteLength >= PREPARED_STATEMENT_BYTES_MIN;

/** The other statements are compiled one at a time. */
function footprintOfBatch(statements: readonly Value[]): number {
  let [prepared, largest] = [0, 0];
  for (const statement of statements) {
    if (!(statement instanceof Doc) || statement.byteLength < WEIGHED_STATEMENT_BYTES_MIN) continue;
    const bytes = footprintOf(statement);
    if (isPrepared(statement)) prepared += bytes;
    else largest = Math.max(largest, bytes);
  }
  return prepared + largest;
}

/** A command with a smaller footprint compiles in a few milliseconds. */
export const PREPARED_FOOTPRINT_BYTES_MIN = 1024 * 1024;

/** Does, in slices, the longest part of compiling a large command. */
export function prepareRequest({ command, database, core, operation }: Request): Promise<void> {
  const name = command.fields[0]?.[1];
  const collection = typeof name === 'string' ? core.state.catalog.get(`${database}.${name}`) : undefined;
  return operation.run(prepareCommand(command, collection?.collation));
}

function* prepareCommand(command: Doc, inherited: Collation | undefined): Sliced {
  const collation = collationToPrepareUnder(command.get('collation'), inherited);
  for (const [name, value] of command.fields) {
    if (COMPILED.has(name)) yield* prepareSpec(value, collation);
    else if (UPDATES.has(name) && holdsOperators(value)) yield* prepareUpdate(value, collation);
    else if (name === 'explain' && value instanceof Doc) yield* prepareCommand(value, collation);
    else if (isArray(value) && STATEMENTS.has(name)) {
      for (const statement of value) if (isPrepared(statement)) yield* prepareCommand(statement, collation);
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
