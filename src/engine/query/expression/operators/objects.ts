import { Doc, type Field } from '../../../base/bson/document.js';
import { isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { merging } from '../accumulators.js';
import { isNullish } from '../coerce.js';
import { expectArray, expectDoc, expectString, mistyped, named, readNamed, unary, variadic } from '../operands.js';
import type { Operator, Operators, Result } from '../scope.js';
import { accumulate, spreadLone } from './summaries.js';

function fieldName(name: Result, notString: number, hasNul: number, subject: string): string {
  const text = expectString(name, notString, subject);
  if (text.includes('\0')) throw new CommandError(hasNul, `${subject} cannot contain an embedded null byte`);
  return text;
}

function fieldFromPair(element: Value): Field {
  const pair = expectArray(element, 40396, 'each element of $arrayToObject, like the first,');
  if (pair.length !== 2) throw new CommandError(40397, `$arrayToObject requires arrays of size 2, not ${pair.length}`);
  return [fieldName(pair[0], 40395, 4940400, 'a key of $arrayToObject'), pair[1] as Value];
}

function fieldFromEntry(element: Value): Field {
  const entry = expectDoc(element, 40391, 'each element of $arrayToObject, like the first,');
  const [key, value] = [entry.get('k'), entry.get('v')];
  if (entry.fields.length !== 2 || key === undefined || value === undefined) {
    const code = entry.fields.length !== 2 ? 40392 : 40393;
    throw new CommandError(code, "$arrayToObject requires objects with just the keys 'k' and 'v'");
  }
  return [fieldName(key, 40394, 4940401, 'a key of $arrayToObject'), value];
}

function arrayToObject(input: Result): Result {
  if (isNullish(input)) return null;
  const array = expectArray(input, 40386, 'the operand of $arrayToObject');
  const [first] = array;
  if (first !== undefined && !isArray(first) && !(first instanceof Doc)) {
    throw mistyped(40398, 'each element of $arrayToObject', 'an array or an object', first);
  }
  return Doc.of([...new Map(array.map(isArray(first) ? fieldFromPair : fieldFromEntry))]);
}

function objectToArray(input: Result): Result {
  if (isNullish(input)) return null;
  return expectDoc(input, 40390, 'the operand of $objectToArray').fields.map(([k, v]) => Doc.from({ k, v }));
}

const namedGetField = named(
  { notObject: 3041700, unknown: 3041701, required: { field: 3041702, input: 3041703 } },
  ({ field, input }) =>
    (root) => {
      const name = expectString(field(root), 3041704, "the 'field' of $getField");
      const doc = input(root);
      if (doc instanceof Doc) return doc.get(name);
      return doc !== undefined && isNullish(doc) ? null : undefined;
    },
);

/** The short form gives only the name, and reads the current document. */
const getField: Operator = (argument, scope, name) => {
  const isNamed = argument instanceof Doc && !argument.fields[0]?.[0].startsWith('$');
  return namedGetField(isNamed ? argument : Doc.from({ field: argument, input: '$$CURRENT' }), scope, name);
};

function constantFieldName(spec: Value, operator: string): string {
  const subject = `the 'field' of ${operator}`;
  if (typeof spec === 'string' && spec.startsWith('$')) {
    throw new CommandError(4161108, `${subject} must be a constant. Did you mean {$literal: '${spec}'}?`);
  }
  const literal = spec instanceof Doc ? (spec.get('$literal') ?? spec.get('$const')) : spec;
  if (literal === undefined || isArray(spec)) throw new CommandError(4161106, `${subject} must be a constant`);
  return fieldName(literal, 4161107, 9534700, subject);
}

const SET_FIELD = {
  notObject: 4161100,
  unknown: 4161101,
  required: { field: 4161102, value: 4161103, input: 4161109 },
};
const UNSET_FIELD = { ...SET_FIELD, required: { field: 4161102, input: 4161109 } };

const setField: Operator = (argument, scope, name) => {
  const spec =
    name === '$setField'
      ? readNamed(argument, name, SET_FIELD)
      : { ...readNamed(argument, name, UNSET_FIELD), value: '$$REMOVE' };
  const field = constantFieldName(spec.field, name);
  const [input, value] = [scope.compile(spec.input), scope.compile(spec.value)];
  return (root) => {
    const doc = input(root);
    return isNullish(doc) ? null : expectDoc(doc, 4161105, `the input of ${name}`).with(field, value(root));
  };
};

export const OBJECTS: Operators = {
  $arrayToObject: unary(arrayToObject),
  $getField: getField,
  $mergeObjects: variadic((values) => accumulate(merging(), spreadLone(values))),
  $objectToArray: unary(objectToArray),
  $setField: setField,
  $unsetField: setField,
};
