import { Decimal128 } from 'bson';
import { textOf } from './order.js';
import { isArray, Type, typeName, type Value } from './value.js';

const FORMATTED_LENGTH_MAX = 400;

/** A value as the shell would show it, cut short if it is long. For error messages. */
export function formatValue(value: Value | undefined): string {
  let text = '';
  for (const piece of pieces(value)) {
    text += piece;
    if (text.length > FORMATTED_LENGTH_MAX) return `${text.slice(0, FORMATTED_LENGTH_MAX)}...`;
  }
  return text;
}

function* pieces(value: Value | undefined): Generator<string> {
  if (value === undefined) yield 'missing';
  else if (typeof value === 'string') yield JSON.stringify(value.slice(0, FORMATTED_LENGTH_MAX));
  else if (typeof value !== 'object' || value === null) yield String(value);
  else if (isArray(value)) {
    for (const [at, item] of value.entries()) {
      yield at === 0 ? '[ ' : ', ';
      yield* pieces(item);
    }
    yield value.length === 0 ? '[]' : ' ]';
  } else if (value.type === Type.object) {
    for (const [at, [name, item]] of value.fields.entries()) {
      yield `${at === 0 ? '{' : ','} ${JSON.stringify(name).slice(1, -1)}: `;
      yield* pieces(item);
    }
    yield value.isEmpty ? '{}' : ' }';
  } else yield formatScalar(value);
}

function formatScalar(value: Extract<Value, { type: Type }>): string {
  switch (value.type) {
    case Type.double:
      return String(value.value).replace(/^-?\d+$/, '$&.0');
    case Type.decimal:
      return new Decimal128(value.bytes).toString();
    case Type.objectId:
      return `ObjectId('${value.bytes.toString('hex')}')`;
    case Type.date:
      return `new Date(${value.millis})`;
    case Type.timestamp:
      return `Timestamp(${value.seconds}, ${value.increment})`;
    case Type.binData:
      return `BinData(${value.subtype}, ${value.bytes.toString('hex', 0, FORMATTED_LENGTH_MAX).toUpperCase()})`;
    case Type.regex:
      return `/${value.pattern}/${value.flags}`;
    case Type.symbol:
    case Type.javascript:
    case Type.javascriptWithScope:
      return formatValue(textOf(value));
    case Type.minKey:
      return 'MinKey';
    case Type.maxKey:
      return 'MaxKey';
    default:
      return typeName(value);
  }
}
