import { Type } from '../../engine/base/bson/value.js';
import { fieldsOf, type RawValue } from './raw.js';
import { rawOf } from './values.js';
import { toJson } from './write.js';

const INDENT = '  ';

/** Extended JSON for a person: a document or an array stays on one line only if it fits in so many columns. */
export function toIndentedJson(value: RawValue, columns: number, margin = ''): string {
  const isArray = value.type === Type.array;
  if (!isArray && value.type !== Type.object) return toJson(value);
  const [opening, closing] = isArray ? '[]' : '{}';
  const inner = margin + INDENT;
  const items = fieldsOf(value).map((field) => {
    const name = isArray ? '' : `${toJson(rawOf(field.name))}: `;
    return name + toIndentedJson(field, columns - INDENT.length, inner);
  });
  const width = items.reduce((sum, item) => sum + item.length + ', '.length, 0);
  if (width <= columns) return `${opening}${items.join(', ')}${closing}`;
  return `${opening}\n${inner}${items.join(`,\n${inner}`)}\n${margin}${closing}`;
}
