import { createHash, randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { GridFSBucket } from 'mongodb';
import { expect, test } from 'vitest';
import { MiB, sharedNode, take, watchNow } from '../node/harness.js';

const shared = sharedNode();

const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

async function upload(bucket, name, bytes, options = {}) {
  const stream = bucket.openUploadStream(name, options);
  await pipeline(Readable.from([bytes]), stream);
  return stream.id;
}

test('a file larger than any document comes back whole, and in part', async () => {
  const bucket = new GridFSBucket(shared.db);
  const scan = randomBytes(17 * MiB + 5);
  const id = await upload(bucket, 'scan.tiff', scan, { metadata: { pages: 3 } });

  expect(digest(await buffer(bucket.openDownloadStream(id)))).toBe(digest(scan));
  const part = { start: 3 * MiB + 1, end: 4 * MiB };
  expect(digest(await buffer(bucket.openDownloadStream(id, part)))).toBe(digest(scan.subarray(part.start, part.end)));
  expect(await bucket.find({ 'metadata.pages': 3 }).toArray()).toMatchObject([{ length: scan.length }]);
  expect(await shared.db.collection('fs.chunks').indexes()).toContainEqual(
    expect.objectContaining({ key: { files_id: 1, n: 1 }, unique: true }),
  );
});

test('files are replaced, renamed and deleted, and a stream tells of each', async () => {
  const { db } = shared;
  const bucket = new GridFSBucket(db, { bucketName: 'notes', chunkSizeBytes: 4 });
  const changes = await watchNow(db.collection('notes.files'));
  const first = await upload(bucket, 'note', Buffer.from('first draft'));
  await db.collection('notes.files').updateOne({ _id: first }, { $set: { uploadDate: new Date(0) } });
  await upload(bucket, 'note', Buffer.from('second draft'));
  const read = async (name, options) => String(await buffer(bucket.openDownloadStreamByName(name, options)));

  expect([await read('note'), await read('note', { revision: 0 })]).toEqual(['second draft', 'first draft']);
  await bucket.rename(first, 'old note');
  expect(await read('old note')).toBe('first draft');
  await bucket.delete(first);
  await expect(read('old note')).rejects.toThrow('FileNotFound');
  expect(await db.collection('notes.chunks').countDocuments()).toBe(3);
  await bucket.drop();

  expect((await take(changes, 6)).map(({ operationType }) => operationType).join(' ')).toBe(
    'insert update insert update delete drop',
  );
  expect(await db.listCollections().toArray()).toEqual([]);
});
