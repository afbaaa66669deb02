import { Doc, type Field } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import { expectArray, expectDoc, expectString, readNamed } from '../../expression/operands.js';
import type { StageCompiler } from '../batches.js';
import { IDL_FAILURES } from './stage.js';

const METHODS = new Map([
  ['linear', '$linearFill'],
  ['locf', '$locf'],
]);

/** A method is a window function, and a value is an `$ifNull`. */
export const compileFill: StageCompiler = (argument, { compileSteps }) => {
  const spec = readNamed(argument, '$fill', {
    ...IDL_FAILURES,
    required: { output: 'IDLFailedToParse' },
    optional: ['partitionBy', 'partitionByFields', 'sortBy'],
  });
  if (spec.partitionBy !== undefined && spec.partitionByFields !== undefined) {
    throw new CommandError(6050204, "$fill takes 'partitionBy' or 'partitionByFields', and not both");
  }
  const [byMethod, byValue]: [Field[], Field[]] = [[], []];
  for (const [name, given] of expectDoc(spec.output, 'TypeMismatch', "the 'output' of $fill").fields) {
    const { method, value } = readNamed(given, '$fill', {
      ...IDL_FAILURES,
      notObject: 6050200,
      required: {},
      optional: ['method', 'value'],
    });
    if ((method === undefined) === (value === undefined)) {
      throw new CommandError(6050203, `${name} needs either a 'method' or a 'value'`);
    }
    const operator = typeof method === 'string' ? METHODS.get(method) : undefined;
    if (value !== undefined) byValue.push([name, Doc.from({ $ifNull: [`$${name}`, value] })]);
    else if (operator) byMethod.push([name, Doc.of([[operator, `$${name}`]])]);
    else throw new CommandError(6050202, "a 'method' of $fill must be 'locf' or 'linear'");
  }
  const keys = expectArray(spec.partitionByFields ?? [], 'TypeMismatch', "'partitionByFields'").map(
    (path, at): Field => [`key${at}`, `$${expectString(path, 'TypeMismatch', "each of 'partitionByFields'")}`],
  );
  const $setWindowFields = Doc.from({
    partitionBy: spec.partitionBy ?? Doc.of(keys),
    sortBy: spec.sortBy,
    output: Doc.of(byMethod),
  });
  return compileSteps([
    ...(byMethod.length > 0 ? [Doc.from({ $setWindowFields })] : []),
    Doc.from({ $set: Doc.of(byValue) }),
  ]);
};
