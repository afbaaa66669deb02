import { Doc } from '../base/bson/document.js';
import { formatValue } from '../base/bson/format.js';
import { terminatorAt, valueLength } from '../base/bson/layout.js';
import { Binary, isArray, type Value } from '../base/bson/value.js';
import { CommandError, unsupported } from '../base/errors.js';

// What a search knows about a document, which `$meta` reads. Between the search and the end of its query it rides in a
// hidden field of the document, and so it survives whatever keeps fields: a sort on disk, an unwind, a join.

export type MetadataName = 'textScore' | 'geoNearDistance' | 'geoNearPoint';
export type Metadata = { readonly [name in MetadataName]?: Value | undefined };

const DESCRIPTIONS = new Map<string, string>([
  ['textScore', 'text score'],
  ['geoNearDistance', '$geoNear distance'],
  ['geoNearPoint', '$geoNear point'],
]);
const UNSUPPORTED_NAMES = /^(randVal|recordId|indexKey|sortKey|search\w+|vectorSearchScore)$/;

/** No path can name it. Its value is binary, so that no stage looks inside. */
const FIELD = '$.metadata';

/** @param unknownCode The code of a name that means nothing, which differs between a sort and an expression. */
export function parseMetadataName(name: Value, unknownCode: number): MetadataName {
  if (typeof name !== 'string') throw new CommandError(17307, '$meta only supports string arguments');
  if (UNSUPPORTED_NAMES.test(name)) throw unsupported(`{$meta: ${formatValue(name)}}`);
  if (!DESCRIPTIONS.has(name)) throw new CommandError(unknownCode, `Unsupported $meta field: ${formatValue(name)}`);
  return name as MetadataName;
}

export function metadataReader(
  name: MetadataName,
  available: readonly MetadataName[] | undefined,
): (doc: Doc) => Value | undefined {
  if (!available?.includes(name)) {
    throw new CommandError(40218, `query requires ${DESCRIPTIONS.get(name)} metadata, but it is not available`);
  }
  return (doc) => {
    const packed = doc.get(FIELD);
    return packed instanceof Binary ? Doc.read(packed.bytes).get(name) : undefined;
  };
}

/** Whether a projection, a sort or a pipeline may read metadata. If none does, none is worked out. */
export const mentionsMetadata = (spec: Value | undefined): boolean =>
  spec instanceof Doc
    ? spec.fields.some(([name, inner]) => name === '$meta' || mentionsMetadata(inner))
    : isArray(spec) && spec.some(mentionsMetadata);

export const withMetadata = (doc: Doc, metadata: Metadata): Doc =>
  doc.append([[FIELD, new Binary(0, Doc.from(metadata).toBytes())]]);

/** Gives the result of a stage the metadata of its input, which the stage may have dropped. */
export function keepingMetadata(input: Doc, result: Doc): Doc {
  const packed = input.get(FIELD);
  return packed === undefined || result.get(FIELD) !== undefined ? result : result.append([[FIELD, packed]]);
}

/** The other fields keep every byte. */
export function withoutMetadata(doc: Doc): Doc {
  const bytes = doc.toBytes();
  for (let at = 4, type = bytes[at]; type; type = bytes[at]) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    const next = valueAt + valueLength(bytes, type, valueAt);
    if (valueAt - at - 2 === FIELD.length && bytes.toString('latin1', at + 1, valueAt - 1) === FIELD) {
      const rest = Buffer.concat([bytes.subarray(0, at), bytes.subarray(next)]);
      rest.writeInt32LE(rest.length);
      return Doc.read(rest);
    }
    at = next;
  }
  return doc;
}
