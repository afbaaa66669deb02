import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toJsonLines } from '../../src/cli/ejson/write.js';
import { DocumentReader } from '../../src/cli/transfer/document-reader.js';

/** Each document with its line, and then the error if there is one. */
function read(text, cuts = []) {
  const bytes = Buffer.from(text);
  const found = [];
  const reader = new DocumentReader(({ bytes, line }) =>
    found.push(`${line} ${toJsonLines([bytes]).toString().trim()}`),
  );
  try {
    const bounds = [0, ...cuts.toSorted((a, b) => a - b), bytes.length];
    for (const [at, start] of bounds.slice(0, -1).entries()) reader.push(bytes.subarray(start, bounds[at + 1]));
    reader.end();
  } catch (error) {
    found.push(`${error.line} ${error.message}`);
  }
  return found;
}

const CASES = [
  ['{"a":1}\n{"a":"ñ"}', ['1 {"a":1}', '2 {"a":"ñ"}']],
  ['\ufeff\r\n{"a":true}\r\n\r\n\ufeff{"a":-1.5e1}\r\n', ['2 {"a":true}', '4 {"a":{"$numberDouble":"-15.0"}}']],
  ['{"a":1}\r{"a":2}\r', ['1 {"a":1}', '2 {"a":2}']],
  ['[\n  {\n    "a": [1]\n  },\n  {"a": null}\n]\n', ['2 {"a":[1]}', '5 {"a":null}']],
  [
    "// one\n/* two\n */ {a: new Date('1970-01-02'), b: /x/i}",
    ['3 {"a":{"$date":"1970-01-02T00:00:00.000Z"},"b":{"$regularExpression":{"pattern":"x","options":"i"}}}'],
  ],
  ['[]', []],
  ['', []],
  ['{"a":1}\n{"a":2\n{"a":3}\n', ['1 {"a":1}', '2 Expected "," or "}" but found `{"a":3}`, at line 3, column 1.']],
  [
    '[{"é":1},{"a":}]',
    ['1 {"é":1}', '1 Expected a value (text goes in straight quotes) but found `}]`, at line 1, column 15.'],
  ],
  ['[{"a":1},\n', ['1 {"a":1}', '2 Expected the "]" that ends the array but found the end, at line 2, column 1.']],
  ['{"a":1}\n5\n', ['1 {"a":1}', '2 Expected a document but found `5`, at line 2, column 1.']],
  ['{"$minKey":1}', ['1 This is the Extended JSON of a single value, and not of a document.']],
  [Buffer.from('{"a":"\xf1"}\n', 'latin1'), ['1 The text is not UTF-8, at line 1, column 8.']],
  [Buffer.from('\ufeff{"a":1}\n', 'utf16le'), ['1 The text is not UTF-8, at line 1, column 1.']],
];

test.each(CASES)('%j is read alike wherever its chunks end', (text, expected) => {
  expect(read(text)).toEqual(expected);
  fc.assert(
    fc.property(fc.array(fc.nat(Buffer.byteLength(text))), (cuts) => {
      expect(read(text, cuts)).toEqual(expected);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test('a document over 16 MiB is named by its line', () => {
  expect(read(`{}\n{"a":"${'x'.repeat(16 * 1024 * 1024)}"}`)).toEqual(['1 {}', '2 The document is larger than 16MiB.']);
});
