import { MaxKey, MinKey } from 'mongodb';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { begin, failureOf } from '../node/harness.js';
import { TestCluster } from '../support/cluster.js';
import { box, idsIn, loadPlaces, nearOf, point, searchFor, workOf } from '../support/searches.js';

// Each range has one replica, and the places of a range lie together, so no node's index tells what another's holds.

const NAMESPACE = 'atlas.places';
const score = { $meta: 'textScore' };
let cluster: TestCluster;
let client: Awaited<ReturnType<TestCluster['connect']>>;
let places: ReturnType<ReturnType<typeof client.db>['collection']>;

beforeAll(async () => {
  cluster = await TestCluster.start({ size: 2 });
  client = await cluster.nodes[0].connect();
  places = client.db('atlas').collection('places');
  await cluster.command({ setClusterParameter: { teselaReplicas: { count: 1 } } });
  await cluster.command({ setClusterParameter: { teselaBalancer: { enabled: false } } });
  await loadPlaces(places, 2000);
  await cluster.command({ split: NAMESPACE, middle: { _id: 1000 } });
  const bounds = [new MinKey(), 1000, new MaxKey()];
  for (const [at, { id }] of cluster.nodes.entries()) {
    await cluster.command({
      moveRange: NAMESPACE,
      min: { _id: bounds[at] },
      max: { _id: bounds[at + 1] },
      toShard: id,
    });
  }
  const replicas = async () =>
    (await cluster.command({ teselaRanges: NAMESPACE })).ranges.map((range) => range.replicas);
  await vi.waitFor(async () => expect(await replicas()).toEqual([['n1'], ['n2']]), 60_000);
});
afterAll(() => cluster?.dispose());

test('searches merge what each node holds', async () => {
  expect(await idsIn(places.find({ at: nearOf(0.5, 40.096) }).limit(2))).toEqual([1050, 950]);
  expect(await idsIn(places.find(searchFor('lot1500 lot4 -lot4 lot2')).sort({ score }))).toEqual([1500, 2]);
  expect(await places.countDocuments({ at: { $geoWithin: { $geometry: box(0.005, 40.085, 0.025, 40.115) } } })).toBe(6);
  expect(await places.countDocuments(searchFor('"old old" tiles'))).toBe(666);
});

test('and still read only what they need', async () => {
  const nearest = await workOf(places, { filter: { at: nearOf(0.5, 40.18) }, limit: 10 });
  const rare = await workOf(places, { filter: searchFor('lot1777') });

  expect(nearest.totalDocsExamined).toBeLessThan(120);
  expect(rare.totalDocsExamined).toBe(1);
});

test('the leader of a range refuses what its index cannot take', async () => {
  expect((await failureOf(places.updateOne({ _id: 1500 }, { $set: { at: point(0, 91) } }))).code).toBe(16755);
});

test('a transaction finds and changes documents on both nodes', async () => {
  const session = begin(client);
  await places.updateMany(searchFor('lot5 lot1505'), { $set: { name: 'slate', at: point(9, 9) } }, { session });
  await session.commitTransaction();

  expect(await idsIn(places.find(searchFor('slate')).sort({ _id: 1 }))).toEqual([5, 1505]);
  expect(await idsIn(places.find({ at: nearOf(9, 9, { $maxDistance: 1 }) }).sort({ _id: 1 }))).toEqual([5, 1505]);
});
