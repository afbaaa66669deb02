import assert from 'node:assert';
import { BSON } from 'bson';
import { asDocument } from '../../src/cli/ejson/raw.js';
import { toJson } from '../../src/cli/ejson/write.js';
import { compareValues } from '../../src/engine/base/bson/compare.js';
import { Doc } from '../../src/engine/base/bson/document.js';
import { formatValue } from '../../src/engine/base/bson/format.js';
import { encodeKey } from '../../src/engine/base/bson/key.js';
import { validateDocument } from '../../src/engine/base/bson/validate.js';
import { CommandError } from '../../src/engine/base/errors.js';
import { DOCUMENT_DEPTH_MAX } from '../../src/engine/base/limits.js';
import { SAMPLE } from './commands.js';
import { mutateBytes, ODD_VALUES } from './mutations.js';
import { checkWellFormed } from './subject.js';

function damage(dice) {
  const deep = Array(dice.oneIn(50) ? DOCUMENT_DEPTH_MAX - 3 + dice.below(6) : 1)
    .fill(0)
    .reduce((inner) => ({ a: inner }), dice.pick(ODD_VALUES));
  const document = { a: dice.pick(ODD_VALUES), b: [dice.pick(ODD_VALUES), deep], ...(dice.oneIn(4) && SAMPLE) };
  const bytes = mutateBytes(dice, BSON.serialize(document));
  if (bytes.length >= 4 && !dice.oneIn(4)) bytes.writeInt32LE(bytes.length);
  return bytes;
}

/** Decodes every value, so that writing it copies nothing. */
function rebuild(value) {
  if (value instanceof Doc) return Doc.of(value.fields.map(([name, inner]) => [name, rebuild(inner)]));
  return Array.isArray(value) ? value.map(rebuild) : value;
}

/** Bytes are refused as BSON, or else everything that trusts BSON can walk them. */
export const fuzzBson = (dice, attempt) =>
  attempt(
    () => damage(dice),
    (bytes) => {
      try {
        validateDocument(bytes, 0, bytes.length, DOCUMENT_DEPTH_MAX);
      } catch (error) {
        if (error instanceof CommandError) return;
        throw error;
      }
      const document = Doc.read(bytes);
      const copy = rebuild(document).detach();
      checkWellFormed(copy.toBytes());
      assert.equal(compareValues(document, copy), 0);
      assert.equal(encodeKey(document), encodeKey(copy));
      assert.equal(formatValue(document), formatValue(copy));
      JSON.parse(toJson(asDocument(document.toBytes())));
    },
  );
