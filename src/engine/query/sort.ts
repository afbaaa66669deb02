import { compareValues } from '../base/bson/compare.js';
import { Doc } from '../base/bson/document.js';
import { formatValue } from '../base/bson/format.js';
import { isNumeric, toNumber } from '../base/bson/numbers.js';
import { PathWalker } from '../base/bson/path-walker.js';
import type { Value } from '../base/bson/value.js';
import { CommandError } from '../base/errors.js';
import type { Environment } from './environment.js';
import { checkKeyCount } from './footprint.js';
import { type Path, splitPath } from './match/condition.js';
import { type MetadataName, metadataReader, parseMetadataName } from './metadata.js';
import { tuplesOf } from './tuples.js';

export interface Sort {
  /** An array sorts by whichever of its elements comes first. */
  keyOf(doc: Doc): readonly Value[];
  compare(a: readonly Value[], b: readonly Value[]): number;
}

/** One field of a sort or of an index. */
export interface KeyField {
  readonly name: string;
  readonly path: Path;
  readonly descending: boolean;
  /** In a sort, what it orders by in place of a path. */
  readonly metadata?: MetadataName;
}

/** `$natural` is an order of scanning, which a plan provides. Here it leaves every document tied. */
export function compileSort(spec: Doc, { collation, metadata: available }: Environment): Sort {
  const fields = naturalDirection(spec) ? [] : parseSort(spec);
  const paths = fields.map((field) => new PathWalker(field.path));
  const signs = fields.map((field) => (field.descending ? -1 : 1));

  function compare(a: readonly Value[], b: readonly Value[]): number {
    for (let at = 0; at < signs.length; at++) {
      const order = compareValues(a[at], b[at], collation);
      if (order !== 0) return order * (signs[at] as number);
    }
    return 0;
  }

  function keyOf(doc: Doc): readonly Value[] {
    let first: readonly Value[] | undefined;
    for (const tuple of tuplesOf(doc, paths, parallelArrays).tuples) {
      const key = tuple.map((value) => value ?? null);
      if (!first || compare(key, first) < 0) first = key;
    }
    return first as readonly Value[];
  }

  if (!fields.some(({ metadata }) => metadata)) return { keyOf, compare };
  const readers = fields.map(({ metadata }) => metadata && metadataReader(metadata, available));
  return { keyOf: (doc) => keyOf(doc).map((value, at) => readers[at]?.(doc) ?? value), compare };
}

const parallelArrays = (a: string, b: string) =>
  new CommandError('BadValue', `cannot sort with keys that are parallel arrays: '${a}' and '${b}'`);

/** 1 or -1 for `{$natural: 1}` or `{$natural: -1}`, as a sort or a hint. */
export function naturalDirection(spec: Doc): 1 | -1 | undefined {
  const direction = spec.get('$natural');
  if (direction === undefined) return undefined;
  const sign = isNumeric(direction) && spec.fields.length === 1 ? toNumber(direction) : 0;
  if (sign === 1 || sign === -1) return sign;
  throw new CommandError('BadValue', '$natural must be 1 or -1, and the only field');
}

export function parseSort(spec: Doc): readonly KeyField[] {
  checkKeyCount(spec.fields.length);
  return spec.fields.map(([name, direction]) => {
    if (direction instanceof Doc && direction.get('$meta') !== undefined) return metadataField(direction);
    if (!isNumeric(direction)) {
      const code = direction instanceof Doc ? 17312 : 15974;
      throw new CommandError(code, `Illegal key in $sort specification: ${name}: ${formatValue(direction)}`);
    }
    const sign = Math.trunc(toNumber(direction));
    if (sign !== 1 && sign !== -1) {
      throw new CommandError(15975, '$sort key ordering must be 1 (for ascending) or -1 (for descending)');
    }
    return { name, path: sortPath(name), descending: sign < 0 };
  });
}

/** As in MongoDB, the highest comes first. Its name is one that no field of a document or an index can have. */
function metadataField(spec: Doc): KeyField {
  if (spec.fields.length > 1) {
    throw new CommandError('FailedToParse', 'Cannot have additional keys in a $meta sort specification');
  }
  const metadata = parseMetadataName(spec.get('$meta') as Value, 31138);
  return { name: `$.${metadata}`, path: [`$.${metadata}`], descending: true, metadata };
}

function sortPath(name: string): Path {
  const path = splitPath(name);
  if (name === '') throw new CommandError(40352, 'a sort path cannot be empty');
  if (name.endsWith('.')) throw new CommandError(40353, `the sort path '${name}' must not end with a '.'`);
  if (path.includes('')) throw new CommandError(15998, `the sort path '${name}' has an empty field name`);
  if (path.some((part) => /^\$(?!(id|ref|db)$)/.test(part))) {
    throw new CommandError(16410, `the sort path '${name}' has a field name that starts with '$'`);
  }
  return path;
}
