import { BSON } from 'bson';
import fc from 'fast-check';
import { Doc } from '../../src/engine/base/bson/document.js';
import { DateTime, Timestamp } from '../../src/engine/base/bson/value.js';

/** A document as a driver would send it. A `Map` keeps numeric names in order. */
export const doc = (object) => Doc.read(Buffer.from(BSON.serialize(object)));
export const value = (plain) => doc({ plain }).get('plain');
export const hex = (document) => document.toBytes().toString('hex');
export const shown = (document) => BSON.deserialize(document.toBytes(), { useBigInt64: true });

export const double = (number) => new BSON.Double(number);
export const decimal = (text) => BSON.Decimal128.fromString(text);

export const env = {
  collation: undefined,
  variables: new Map<string, DateTime | Timestamp>([
    ['NOW', new DateTime(1000n)],
    ['CLUSTER_TIME', new Timestamp(1, 2)],
  ]),
};

/** The code that `work` fails with. */
export function codeOf(work) {
  try {
    work();
  } catch (error) {
    if (typeof error.code === 'number') return error.code;
    throw error;
  }
  return 'no error';
}

const bytes = (constraints) => fc.uint8Array(constraints).map((array) => Buffer.from(array));
const text = fc.oneof(
  fc.string({ unit: fc.constantFrom('\0', '\x01', '\x02', '\x03', 'a', 'é', '\uff5e', '😀'), maxLength: 4 }),
  fc.string({ unit: 'binary' }),
);
const name = text.map((each) => each.replaceAll('\0', ''));

export const anyNumber = fc.oneof(
  fc.integer(),
  fc.integer({ min: -70, max: 70 }).chain((n) => fc.constantFrom(n, BigInt(n), double(n / 4), decimal(`${n * 25}E-2`))),
  fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
  fc.double().map(double),
  fc
    .tuple(fc.constantFrom(31n, 52n, 53n, 59n, 63n, 64n), fc.bigInt(-2n, 2n), fc.constantFrom(1n, -1n))
    .map(([power, offset, sign]) => sign * (2n ** power + offset))
    .chain((n) => fc.constantFrom(BigInt.asIntN(64, n), double(Number(n)), decimal(`${n}`), decimal(`${n}.5`))),
  fc
    .tuple(
      fc.bigInt(-(10n ** 34n) + 1n, 10n ** 34n - 1n),
      fc.oneof(fc.integer({ min: -40, max: 5 }), fc.integer({ min: -6176, max: 6111 })),
    )
    .map(([coefficient, exponent]) => decimal(`${coefficient}E${exponent}`)),
  fc.constantFrom(0.1, ...['0.1', '0.1000000000000000055511151231257827', 'NaN', '-0', '-Infinity'].map(decimal)),
);

/** Values of every type, as the `bson` package writes them. */
export const { anyValue, anyDocument } = fc.letrec((tie) => ({
  anyDocument: fc.array(fc.tuple(name, tie('anyValue')), { maxLength: 4 }).map((fields) => new Map(fields)),
  anyValue: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, false, new BSON.MinKey(), new BSON.MaxKey()),
    anyNumber,
    text,
    fc.date({ noInvalidDate: true }),
    bytes({ minLength: 12, maxLength: 12 }).map((id) => new BSON.ObjectId(id)),
    fc
      .tuple(bytes({ maxLength: 5 }), fc.constantFrom(0, 5, 128))
      .map(([data, subtype]) => new BSON.Binary(data, subtype)),
    fc.bigInt(0n, 2n ** 64n - 1n).map((time) => new BSON.Timestamp(time)),
    fc.tuple(name, fc.constantFrom('', 'i')).map(([pattern, flags]) => new BSON.BSONRegExp(pattern, flags)),
    text.chain((code) =>
      fc.constantFrom(new BSON.Code(code), new BSON.Code(code, { a: 1 }), new BSON.BSONSymbol(code)),
    ),
    fc.array(tie('anyValue'), { maxLength: 4 }),
    tie('anyDocument'),
  ),
}));

// So few names and values that random filters, updates and documents often meet.

const smallName = fc.constantFrom('a', 'a', 'b', 'b', 'c', '0', '1');
export const smallPath = fc.oneof(
  fc.constantFrom('a', 'b', 'a.b'),
  fc.array(smallName, { minLength: 1, maxLength: 3 }).map((parts) => parts.join('.')),
);
export const smallScalar = fc.constantFrom(null, 0, 1, 2, 3, double(1), 2n, 2.5, Number.NaN, 'a', 'A', 'ab', 'b', true);

export const smallValues = (names = smallName) =>
  fc.letrec((tie) => ({
    document: fc.array(fc.tuple(names, tie('value')), { maxLength: 4 }).map((fields) => new Map(fields)),
    value: fc.oneof(
      { maxDepth: 3, depthSize: 'medium' },
      smallScalar,
      fc.array(tie('value'), { maxLength: 4 }),
      tie('document'),
    ),
  }));

export const { value: smallValue, document: smallDocument } = smallValues();

const operand = fc.oneof({ weight: 4, arbitrary: smallScalar }, smallValue);
const regex = fc.constantFrom(/^a/, /^ab/, /^a/i, /b/, /^ab?/, /^a|b/);
const keyed = (key, of) => fc.tuple(key, of).map(([name, inner]) => ({ [name]: inner }));
const joined = (of) => fc.array(of, { minLength: 1, maxLength: 2 }).map((parts) => Object.assign({}, ...parts));

export const { smallFilter, smallOperators } = fc.letrec((tie) => ({
  smallOperators: joined(
    fc.oneof(
      { maxDepth: 2 },
      { weight: 4, arbitrary: keyed(fc.constantFrom('$eq', '$lt', '$lte', '$gt', '$gte', '$ne'), operand) },
      keyed(
        fc.constantFrom('$in', '$in', '$nin', '$all'),
        fc.array(fc.oneof(operand, operand, regex), { maxLength: 3 }),
      ),
      fc.constantFrom({ $exists: true }, { $exists: false }, { $size: 1 }, { $type: 'int' }, { $type: 'array' }),
      keyed(fc.constant('$elemMatch'), fc.oneof(tie('smallOperators'), tie('smallFilter'))),
      keyed(fc.constant('$not'), tie('smallOperators')),
    ),
  ),
  smallFilter: joined(
    fc.oneof(
      { maxDepth: 2 },
      { weight: 2, arbitrary: keyed(smallPath, fc.oneof(operand, operand, regex)) },
      { weight: 4, arbitrary: keyed(smallPath, tie('smallOperators')) },
      keyed(
        fc.constantFrom('$or', '$or', '$and', '$nor'),
        fc.array(tie('smallFilter'), { minLength: 1, maxLength: 3 }),
      ),
    ),
  ),
}));

const updatePath = fc.oneof(
  { weight: 4, arbitrary: smallPath },
  fc.tuple(smallPath, fc.constantFrom('.$[]', '.$[].a', '.$[].$[]', '.3', '.5.a')).map((parts) => parts.join('')),
);
const modifier = (operators, of) => keyed(fc.constantFrom(...operators), joined(keyed(updatePath, of)));
const each = fc.array(operand, { maxLength: 3 });

export const smallUpdate = joined(
  fc.oneof(
    modifier(['$set', '$set', '$unset', '$unset', '$min', '$max', '$push', '$addToSet', '$pull'], operand),
    modifier(['$inc', '$mul', '$pop'], fc.constantFrom(1, -1)),
    modifier(['$pull'], smallOperators),
    modifier(['$pullAll'], each),
    modifier(['$addToSet'], fc.record({ $each: each })),
    modifier(['$rename'], smallPath),
    modifier(
      ['$push'],
      fc.record(
        {
          $each: each,
          $position: fc.integer({ min: -2, max: 2 }),
          $slice: fc.integer({ min: -3, max: 3 }),
          $sort: fc.constantFrom(1, -1, { a: 1 }),
        },
        { requiredKeys: ['$each'], noNullPrototype: true },
      ),
    ),
  ),
);
