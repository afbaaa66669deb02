import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { isNullish } from '../expression/coerce.js';
import { getNested, parseFieldPath, withNested } from '../expression/field-path.js';
import { expectString, mistyped, readNamed } from '../expression/operands.js';
import { flatMapping, type StageCompiler } from './batches.js';

function parseUnwind(argument: Value) {
  const spec = readNamed(typeof argument === 'string' ? Doc.from({ path: argument }) : argument, '$unwind', {
    notObject: 15981,
    unknown: 28811,
    required: { path: 28812 },
    optional: ['includeArrayIndex', 'preserveNullAndEmptyArrays'],
  });
  const path = expectString(spec.path, 28808, 'the path of $unwind');
  if (!path.startsWith('$')) {
    throw new CommandError(path === '' ? 28812 : 28818, `the path of $unwind must be prefixed with a '$': ${path}`);
  }
  const { includeArrayIndex: index, preserveNullAndEmptyArrays: preserves = false } = spec;
  if (typeof preserves !== 'boolean') throw mistyped(28809, 'preserveNullAndEmptyArrays', 'a bool', preserves);
  if (index !== undefined && (typeof index !== 'string' || index === '')) {
    throw mistyped(28810, 'includeArrayIndex', 'a non-empty string', index);
  }
  if (index?.startsWith('$')) throw new CommandError(28822, "includeArrayIndex must not be prefixed with a '$'");
  return { path: parseFieldPath(path.slice(1)), indexPath: index && parseFieldPath(index), preserves };
}

export const compileUnwind: StageCompiler = (argument, { operation }) => {
  const { path, indexPath, preserves } = parseUnwind(argument);
  const indexed = (doc: Doc, index: number | null) =>
    indexPath ? withNested(doc, indexPath, index === null ? null : BigInt(index)) : doc;
  return flatMapping(function* (doc) {
    const value = getNested(doc, path);
    if (isArray(value)) {
      for (const [at, element] of value.entries()) yield indexed(withNested(doc, path, element), at);
      if (value.length === 0 && preserves) yield indexed(withNested(doc, path, undefined), null);
    } else if (preserves || !isNullish(value)) yield indexed(doc, null);
  }, operation);
};
