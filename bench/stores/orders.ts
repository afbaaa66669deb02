import { createHash } from 'node:crypto';

/** Order `id` is variant `id % CUSTOMERS`, so requests can be encoded ahead without every document being alike. */
export const CUSTOMERS = 1000;
export const TENANTS = 200;

/** The status that the filtered replay looks for. The last order of every hundred has it. */
export const RARE_STATUS = 'refunded';
export const RARE_STATUS_PERIOD = 100;

const STATUSES = ['placed', 'paid', 'packed', 'shipped', 'delivered'];
export const CITIES = ['Madrid', 'Valencia', 'Sevilla', 'Zaragoza', 'Bilbao', 'Granada', 'Oviedo'];
const STREETS = ['Calle Mayor', 'Avenida del Puerto', 'Paseo del Prado', 'Plaza Nueva', 'Ronda Norte'];
const PRODUCTS = ['Ceramic tile', 'Glass mosaic sheet', 'Grout, 5 kg', 'Tile cutter', 'Marble border', 'Spacers'];

/** The element that `index` lands on when counting round and round. */
export const cycle = <T>(values: readonly T[], index: number): T => values[index % values.length] as T;

/** About 500 bytes of BSON once it has an `_id`, and the same in every run. */
function createOrder(customerId: number) {
  const noise = createHash('sha256').update(String(customerId)).digest();
  const draw = (index: number) => noise.readUInt16LE(2 * index);
  const items = [0, 3].map((first) => ({
    sku: `SKU-${draw(first)}`,
    name: cycle(PRODUCTS, draw(first)),
    quantity: 1 + (draw(first + 1) % 12),
    price: (draw(first + 2) % 90) + 0.95,
  }));
  return {
    status: (customerId + 1) % RARE_STATUS_PERIOD === 0 ? RARE_STATUS : cycle(STATUSES, draw(6)),
    revision: 0,
    tenantId: customerId % TENANTS,
    customerId,
    email: `customer${customerId}@example.com`,
    placedAt: new Date(Date.UTC(2026, 0, 1) + draw(7) * 60_000),
    currency: 'EUR',
    total: Number(items.reduce((sum, { quantity, price }) => sum + quantity * price, 0).toFixed(2)),
    gift: draw(8) % 10 === 0,
    payment: { method: 'card', reference: noise.toString('hex', 16) },
    shipping: {
      street: `${cycle(STREETS, draw(9))} ${draw(10) % 200}`,
      city: cycle(CITIES, draw(11)),
      postcode: String(10_000 + (draw(12) % 40_000)),
      country: 'ES',
    },
    items,
  };
}

export type Order = ReturnType<typeof createOrder>;

export const ORDERS: readonly Order[] = Array.from({ length: CUSTOMERS }, (_, customerId) => createOrder(customerId));

export const COUNTED_CITY = 'Bilbao';

/** How many of the first `orders`, a multiple of `CUSTOMERS`, go to the counted city. */
export const countedOf = (orders: number): number =>
  (ORDERS.filter(({ shipping }) => shipping.city === COUNTED_CITY).length * orders) / CUSTOMERS;
