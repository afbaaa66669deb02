import { Doc } from '../../bson/document.js';
import { FieldReader } from '../../bson/fields.js';
import { isArray, type Value } from '../../bson/value.js';
import { CommandError } from '../../errors.js';
import { isNullish } from '../expression/coerce.js';
import { getNested, parseFieldPath, withNested } from '../expression/field-path.js';
import { expectDoc } from '../expression/operands.js';
import { type Batches, inBatches } from './batches.js';

export function compileUnwind(argument: Value): (input: Batches) => Batches {
  const spec =
    typeof argument === 'string' ? Doc.from({ path: argument }) : expectDoc(argument, 15981, 'the argument of $unwind');
  const fields = new FieldReader(spec, '$unwind');
  const reference = fields.string('path') ?? fields.missing('path');
  const indexName = fields.string('includeArrayIndex');
  const keepsEmpty = fields.flag('preserveNullAndEmptyArrays');
  fields.finish();
  if (!reference.startsWith('$'))
    throw new CommandError(28818, `The path of $unwind must begin with '$', unlike ${reference}`);
  const path = parseFieldPath(reference.slice(1));
  const indexPath = indexName === undefined ? undefined : parseFieldPath(indexName);
  const numbered = (document: Doc, index: bigint | null) =>
    indexPath ? withNested(document, indexPath, index) : document;

  function* unwind(batch: readonly Doc[]): Generator<Doc> {
    for (const document of batch) {
      const value = getNested(document, path);
      if (!isArray(value)) {
        if (keepsEmpty || !isNullish(value)) yield numbered(document, null);
      } else if (value.length > 0) {
        for (const [index, element] of value.entries())
          yield numbered(withNested(document, path, element), BigInt(index));
      } else if (keepsEmpty) yield numbered(withNested(document, path, undefined), null);
    }
  }
  return async function* (input) {
    for await (const batch of input) yield* inBatches(unwind(batch));
  };
}
