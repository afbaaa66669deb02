import type { Doc } from '../../../base/bson/document.js';
import { isNumeric, toNumber } from '../../../base/bson/numbers.js';
import { typeName, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';

// The options of an index's specification, checked as MongoDB checks them.

export const cannotCreate = (problem: string): CommandError => new CommandError('CannotCreateIndex', problem);

export function typed(spec: Doc, name: string, type: string): Value | undefined {
  const value = spec.get(name);
  if (value === undefined || typeName(value) === type) return value;
  throw new CommandError('TypeMismatch', `The field '${name}' must be of type ${type}, not ${typeName(value)}`);
}

export function numberOption(spec: Doc, name: string): number | undefined {
  const value = spec.get(name);
  return isNumeric(value) ? toNumber(value) : (typed(spec, name, 'number') as undefined);
}
