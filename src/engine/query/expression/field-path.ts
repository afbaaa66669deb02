import { Doc, spells } from '../../base/bson/document.js';
import { terminatorAt, valueLength } from '../../base/bson/layout.js';
import type { PathWalker } from '../../base/bson/path-walker.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { BsonWriter } from '../../base/bson/writer.js';
import { CommandError } from '../../base/errors.js';
import { COMMAND_DEPTH_MAX, INTERMEDIATE_BYTES_MAX } from '../../base/limits.js';
import { sizeOf } from './bounds.js';
import type { Result } from './scope.js';

const DBREF_FIELDS = new Set(['$ref', '$id', '$db']);

export function checkFieldName(name: string): string {
  if (name === '') throw new CommandError(15998, 'FieldPath field names may not be empty strings.');
  if (name.startsWith('$') && !DBREF_FIELDS.has(name)) {
    throw new CommandError(16410, `FieldPath field names may not start with '$', as '${name}' does. Use $getField.`);
  }
  if (name.includes('\0')) throw new CommandError(16411, 'FieldPath field names may not contain a null byte.');
  if (name.includes('.')) {
    throw new CommandError(16412, `FieldPath field names may not contain '.', as '${name}' does.`);
  }
  return name;
}

/** The names along a dotted path. In aggregation a number is a name like any other, never an array index. */
export function parseFieldPath(path: string): string[] {
  if (path === '') throw new CommandError(40352, 'FieldPath cannot be constructed with empty string');
  if (path.endsWith('.')) throw new CommandError(40353, "FieldPath must not end with a '.'.");
  const names = path.split('.', COMMAND_DEPTH_MAX + 1);
  if (names.length > COMMAND_DEPTH_MAX) throw new CommandError('Overflow', 'FieldPath is too long');
  return names.map(checkFieldName);
}

/** What `$a.b` means: an array on the way gives an array of what its documents hold. */
export function followPath(start: Result, path: PathWalker, from = 0): Result {
  const reached = path.walk(start, from);
  const { depth } = path;
  if (depth === path.names.length || !isArray(reached)) return reached;
  const found: Value[] = [];
  for (const element of reached) {
    const value = element instanceof Doc ? followPath(element, path, depth) : undefined;
    if (value !== undefined) found.push(value);
  }
  return found;
}

/** Passes through documents only. */
export function getNested(doc: Doc, path: readonly string[]): Result {
  return path.reduce<Result>((value, name) => (value instanceof Doc ? value.get(name) : undefined), doc);
}

/** As `Doc.with`. A document that is still bytes stays so, and its other fields are copied without being decoded. */
function withField(doc: Doc, name: string, value: Result): Doc {
  const { undecodedBytes: bytes, start } = doc;
  if (!bytes || value === undefined) return doc.with(name, value);
  const end = start + doc.byteLength - 1;
  let [from, to] = [end, end];
  for (let at = start + 4; at < end; ) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    const next = valueAt + valueLength(bytes, bytes[at] as number, valueAt);
    if (spells(bytes, at + 1, valueAt - 1, name)) {
      from = at;
      to = next;
      break;
    }
    at = next;
  }
  const expectedBytes = doc.byteLength - (to - from) + name.length + sizeOf(value);
  const writer = new BsonWriter(Math.min(expectedBytes, INTERMEDIATE_BYTES_MAX));
  writer.raw(bytes, start, from);
  writer.element(name, value);
  writer.raw(bytes, to, end);
  writer.end(0);
  return Doc.read(writer.buffer);
}

/** Whatever lies on the way and is no document is replaced by one. */
export function withNested(doc: Doc, path: readonly string[], value: Result, depth = 0): Doc {
  const name = path[depth] as string;
  if (depth === path.length - 1) return withField(doc, name, value);
  const inner = doc.get(name);
  return withField(doc, name, withNested(inner instanceof Doc ? inner : Doc.EMPTY, path, value, depth + 1));
}

/** Every value at a path, where an array stands for its elements and a number may be an index. */
export function valuesAt(value: Value | undefined, path: readonly string[], depth = 0): readonly Value[] {
  const name = path[depth];
  if (value === undefined) return [];
  if (name === undefined) return isArray(value) ? value : [value];
  if (value instanceof Doc) return valuesAt(value.get(name), path, depth + 1);
  if (!isArray(value)) return [];
  if (/^(0|[1-9]\d*)$/.test(name)) return valuesAt(value[Number(name)], path, depth + 1);
  return value.flatMap((element) => (element instanceof Doc ? valuesAt(element, path, depth) : []));
}
