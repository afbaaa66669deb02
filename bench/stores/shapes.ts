import { calculateObjectSize } from 'bson';
import { ASCENDING_INTEGER, ASCENDING_OBJECT_ID, type KeyKind, RANDOM_STRING, RANDOM_UUID } from './keys.js';
import { cycle, ORDERS, type Order } from './orders.js';

export const BATCH_DOCUMENTS_MAX = 1000;
const BATCH_BYTES_MAX = 2 ** 20;

/** Of the larger shapes, a thousand variants would only slow the start. */
const FEW_VARIANTS = 20;
const WIDE_FIELDS = 500;
const DEEP_LEVELS = 50;

/** Every shape has the field that PostgreSQL keeps in a column, and the one that updates set. */
interface Body {
  status: string;
  revision: number;
}

/** What a table's documents are like. Document `id` is its key and `cycle(bodies, id)`. */
export interface Shape {
  name: string;
  label: string;
  key: KeyKind;
  bodies: readonly Body[];
  documentBytes: number;
  /** The most documents in one request. */
  batchSize: number;
}

function createShape(name: string, label: string, bodies: readonly Body[], key = ASCENDING_INTEGER): Shape {
  const documentBytes = calculateObjectSize(cycle(bodies, 0));
  const batchSize = Math.min(BATCH_DOCUMENTS_MAX, Math.ceil(BATCH_BYTES_MAX / documentBytes));
  return { name, label, key, bodies, documentBytes, batchSize };
}

const variants = (content: (variant: number) => object, count = FEW_VARIANTS): Body[] =>
  ORDERS.slice(0, count).map(({ status, revision }, variant) => ({ status, revision, ...content(variant) }));

/** As many orders as come to at least that size. */
const manyOrders = (bytes: number) => (variant: number) => {
  const orders: Order[] = [];
  for (let left = bytes; left > 0; ) {
    const order = cycle(ORDERS, variant + orders.length);
    orders.push(order);
    left -= calculateObjectSize(order);
  }
  return { orders };
};

function manyFields(variant: number): object {
  const valueAt = (index: number) => cycle(ORDERS, variant + index)[index % 2 ? 'total' : 'status'];
  return Object.fromEntries(Array.from({ length: WIDE_FIELDS }, (_, index) => [`field${index}`, valueAt(index)]));
}

function manyLevels(variant: number, levels = DEEP_LEVELS): object {
  const { total } = cycle(ORDERS, variant + levels);
  return levels === 1 ? { total } : { total, part: manyLevels(variant, levels - 1) };
}

const TINY_BODIES = ORDERS.map(({ status, revision, email, placedAt }) => ({ status, revision, email, placedAt }));

export const USUAL_SHAPE = createShape('orders', 'orders', ORDERS);

export const TINY_SHAPE = createShape('tiny', '100 bytes', TINY_BODIES);

export const MEBIBYTE_SHAPE = createShape('mebibyte', '1 MiB', variants(manyOrders(2 ** 20), 1));

export const OTHER_SHAPES: readonly Shape[] = [
  TINY_SHAPE,
  createShape('large', '100 KiB', variants(manyOrders(100 * 1024))),
  createShape('wide', `${WIDE_FIELDS} fields`, variants(manyFields)),
  createShape('deep', `${DEEP_LEVELS} levels`, variants(manyLevels)),
  createShape('objectid', 'ascending ObjectIds', ORDERS, ASCENDING_OBJECT_ID),
  createShape('uuid', 'random UUIDs', ORDERS, RANDOM_UUID),
  createShape('string', 'random strings', ORDERS, RANDOM_STRING),
];
