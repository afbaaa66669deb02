import pg from 'pg';
import { Type } from '../../../../engine/base/bson/value.js';
import { asDocument, fieldOf, fieldsOf, type RawValue, stringOf } from '../../../ejson/raw.js';
import { Failure } from '../../../failure.js';
import { Outage, Rejection } from '../../destination.js';

/** A bad value, a constraint, a limit, a trigger's error, a view on a dropped table, and a reserved name. */
const REJECTION = /^(22|23|54|P0|2BP01|42939)/;
/**
 * A lost connection, a deadlock, a lack of resources, a lock, a shutdown, a failing disk, a server that has become a
 * standby, and a table that another worker has just dropped or made.
 */
const OUTAGE = /^(08|40|53|55|57|58|25006|42P01|42P06|42P07)/;
const UNTRANSLATABLE = '22P05';

export const isDuplicate = (error: unknown): boolean => error instanceof pg.DatabaseError && error.code === '23505';

/** The path of the first string in a value that has a NUL. */
function pathOfNul(value: RawValue | undefined): string | undefined {
  for (const field of fieldsOf(value)) {
    if (field.type === Type.string && stringOf(field)?.includes('\0')) return field.name;
    const inner = pathOfNul(field);
    if (inner !== undefined) return `${field.name}.${inner}`;
  }
  return undefined;
}

function describeNul(events: readonly Buffer[]): string | undefined {
  for (const event of events.map(asDocument)) {
    const changed = fieldOf(fieldOf(event, 'updateDescription'), 'updatedFields');
    const path = pathOfNul(fieldOf(event, 'fullDocument')) ?? pathOfNul(changed);
    if (path !== undefined) return `its field ${JSON.stringify(path)} has a NUL character, which jsonb cannot hold`;
  }
  return undefined;
}

/** Says whether trying again may help, and whether one of these events is to blame. */
export function classify(error: unknown, destination: string, events: readonly Buffer[]): unknown {
  if (error instanceof Rejection || error instanceof Outage) return error;
  if (error instanceof Failure) return error.reason === 'unreachable' ? new Outage(error.message) : error;
  // Whatever else the client throws is about its connection.
  const { code = '', message } = error as NodeJS.ErrnoException;
  if (!(error instanceof pg.DatabaseError)) {
    return /^SASL/.test(message) ? cannotUse(destination, message) : new Outage(message || code);
  }
  if (OUTAGE.test(code)) return new Outage(message);
  if (!REJECTION.test(code)) return cannotUse(destination, message);
  const nul = code === UNTRANSLATABLE ? describeNul(events) : undefined;
  return new Rejection(nul ?? message, true);
}

const cannotUse = (destination: string, problem: string): Failure =>
  new Failure('failed', `Cannot write to ${destination}: ${problem}`, 'Nothing was skipped.');
