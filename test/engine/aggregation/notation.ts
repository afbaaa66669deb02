import { readFileSync } from 'node:fs';
import { BSON } from 'bson';

// The case files hold `case => answer` lines, in JavaScript with these names for BSON's types. A whole number is an
// int32, `1n` an int64 and `D(1)` a double. A `given` line sets the documents for the cases below it.
const NAMES = {
  D: (number) => new BSON.Double(number),
  dec: (text) => BSON.Decimal128.fromString(text),
  date: (when) => new Date(when),
  oid: (hex) => new BSON.ObjectId(hex),
  ts: (t, i) => new BSON.Timestamp({ t, i }),
  bin: (subtype, hex) => new BSON.Binary(Buffer.from(hex, 'hex'), subtype),
  re: (pattern, flags) => new BSON.BSONRegExp(pattern, flags),
};

const parse = (text) => new Function(...Object.keys(NAMES), `return (${text});`)(...Object.values(NAMES));

export function* casesIn(path) {
  let given = [];
  for (const line of readFileSync(path, 'utf8').split('\n')) {
    if (line.startsWith('given ')) given = parse(line.slice('given '.length));
    else if (line !== '' && !line.startsWith('#')) {
      const [text, answer] = line.split(' => ');
      yield { text, spec: parse(text), given, answer };
    }
  }
}

/** The options that make `bson` keep every value's type. */
export const EXACT = { promoteValues: false, bsonRegExp: true };

export function show(value) {
  if (value === undefined) return 'missing';
  if (Array.isArray(value)) return `[${value.map(show).join(', ')}]`;
  if (value instanceof Date) return `date('${value.toJSON()}')`;
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  switch (value._bsontype) {
    case 'Int32':
      return String(value.value);
    case 'Long':
      return `${value}n`;
    case 'Double':
      return `D(${Object.is(value.value, -0) ? '-0' : value.value})`;
    case 'Decimal128':
      return `dec('${value}')`;
    case undefined: {
      const fields = Object.entries(value).map(([name, field]) => `${name}: ${show(field)}`);
      return `{${fields.join(', ')}}`;
    }
    default:
      return BSON.EJSON.stringify(value);
  }
}
