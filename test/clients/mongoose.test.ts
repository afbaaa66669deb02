import { once } from 'node:events';
import mongoose from 'mongoose';
import { expect, onTestFinished, test } from 'vitest';
import { mark, sharedNode } from '../node/harness.js';

const { Schema } = mongoose;
const shared = sharedNode();

/** A small shop's models, with their collections and indexes made. */
async function openShop() {
  const connection = await mongoose.createConnection(shared.node.uri, { dbName: shared.db.databaseName }).asPromise();
  onTestFinished(() => connection.close());
  const Customer = connection.model(
    'Customer',
    new Schema({ email: { type: String, unique: true }, name: String, credit: { type: Number, default: 0 } }),
  );
  const orderSchema = new Schema(
    {
      customer: { type: Schema.Types.ObjectId, ref: 'Customer' },
      status: { type: String, default: 'placed' },
      items: [{ sku: String, quantity: Number, price: Schema.Types.Decimal128 }],
      tags: [String],
      notes: { type: Map, of: String },
      abandonedAt: { type: Date, expires: 3600 },
    },
    { timestamps: true, optimisticConcurrency: true },
  ).index({ customer: 1, status: -1 });
  const Order = connection.model('Order', orderSchema);
  const Gift = Order.discriminator('Gift', new Schema({ message: String }));
  await Promise.all([Customer.init(), Order.init(), Gift.init()]);
  const [ana, luis] = await Customer.create([
    { email: 'ana@example.com', name: 'Ana', credit: 10 },
    { email: 'luis@example.com', name: 'luis' },
  ]);
  return { connection, Customer, Order, Gift, ana, luis };
}

test('models make their indexes, keep them in step and meet duplicates', async () => {
  const { Customer, Order } = await openShop();
  await Order.collection.createIndex({ stray: 1 });

  expect(await Order.syncIndexes()).toEqual(['stray_1']);
  expect(await Order.diffIndexes()).toEqual({ toDrop: [], toCreate: [] });
  expect(await Order.listIndexes()).toContainEqual(
    expect.objectContaining({ key: { abandonedAt: 1 }, expireAfterSeconds: 3600 }),
  );
  await expect(Customer.create({ email: 'ana@example.com' })).rejects.toMatchObject({
    code: 11000,
    keyPattern: { email: 1 },
    keyValue: { email: 'ana@example.com' },
  });
});

test('a document saves its changes, and a stale copy is refused', async () => {
  const { Order, ana } = await openShop();
  const order = await Order.create({
    customer: ana,
    items: [{ sku: 'tile', quantity: 1, price: '2.50' }],
    tags: ['a', 'b'],
    notes: {},
  });
  const stale = await Order.findById(order.id);

  order.items[0].quantity = 4;
  order.tags.pull('a');
  order.notes.set('door', 'Ring twice');
  await order.save();
  order.items.push({ sku: 'grout', quantity: 2, price: '9.95' });
  await order.save();
  stale.status = 'paid';

  await expect(stale.save()).rejects.toBeInstanceOf(mongoose.Error.VersionError);
  expect(await Order.findById(order.id).populate('customer', 'name').lean()).toMatchObject({
    customer: { name: 'Ana' },
    status: 'placed',
    items: [
      { sku: 'tile', quantity: 4 },
      { sku: 'grout', quantity: 2 },
    ],
    tags: ['b'],
    notes: { door: 'Ring twice' },
  });
});

test('queries, bulk writes and aggregations answer', async () => {
  const { Customer, Order, Gift, ana, luis } = await openShop();
  const items = (quantity) => [{ sku: 'tile', quantity, price: '2.50' }];
  await Order.insertMany([1, 2, 3].map((quantity) => ({ customer: ana, items: items(quantity) })));
  await Gift.create({ customer: luis, items: items(10), message: 'Enjoy' });

  const written = await Order.bulkWrite([
    { updateMany: { filter: { 'items.quantity': { $gte: 3 } }, update: { status: 'paid' } } },
    { deleteOne: { filter: { 'items.quantity': 1 } } },
  ]);
  const eva = await Customer.findOneAndUpdate(
    { email: 'eva@example.com' },
    { name: 'Eva' },
    { upsert: true, returnDocument: 'after' },
  );
  const totals = await Order.aggregate()
    .unwind('items')
    .group({ _id: '$customer', total: { $sum: { $multiply: ['$items.quantity', '$items.price'] } } })
    .lookup({ from: 'customers', localField: '_id', foreignField: '_id', as: 'customer' })
    .project({ _id: 0, name: { $first: '$customer.name' }, total: { $toString: '$total' } })
    .sort('name');
  const names = await Customer.find().collation({ locale: 'es' }).sort('-name').limit(2);

  expect(written).toMatchObject({ modifiedCount: 2, deletedCount: 1 });
  expect(eva).toMatchObject({ name: 'Eva', credit: 0 });
  expect(totals).toEqual([
    { name: 'Ana', total: '12.50' },
    { name: 'luis', total: '25.00' },
  ]);
  expect(names.map(({ name }) => name)).toEqual(['luis', 'Eva']);
  expect([await Gift.countDocuments(), await Order.estimatedDocumentCount()]).toEqual([1, 3]);
  expect(await Order.distinct('status')).toEqual(['paid', 'placed']);
});

test('a transaction is watched if it commits, and leaves nothing if it fails', async () => {
  const { connection, Customer, Order, ana } = await openShop();
  const changes = Order.watch([], { startAfter: await mark(shared.client) });
  onTestFinished(() => changes.close());
  const changed = once(changes, 'change');
  const buy = (price) =>
    connection.transaction(async (session) => {
      await Order.create([{ customer: ana, tags: [`for ${price}`] }], { session });
      const paid = await Customer.updateOne(
        { _id: ana, credit: { $gte: price } },
        { $inc: { credit: -price } },
        { session },
      );
      if (paid.modifiedCount === 0) throw new Error('no credit');
    });

  await expect(buy(11)).rejects.toThrow('no credit');
  await buy(4);

  expect(await changed).toMatchObject([{ operationType: 'insert', fullDocument: { tags: ['for 4'] }, lsid: {} }]);
  expect([await Order.countDocuments(), (await Customer.findById(ana)).credit]).toEqual([1, 6]);
});
