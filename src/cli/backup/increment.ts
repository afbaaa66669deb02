import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { type Binary, type Document, type Long, Timestamp } from 'mongodb';
import { unlessAborted } from '../client/deadline.js';
import { ProgressLine } from '../output/progress.js';
import { formatSize } from '../units.js';
import { type Copying, headingOf, type PartReply } from './base.js';
import { CHANGES_FILE, type Manifest } from './manifest.js';

/** Each piece is up to a mebibyte. */
const PIECES_PER_BATCH = 8;

interface Batch {
  readonly cursor: { readonly id: Long | number; readonly firstBatch?: Piece[]; readonly nextBatch?: Piece[] };
}

interface Piece {
  readonly piece: Binary;
}

/** Copies the history since an earlier part. It fails with `ChangeStreamHistoryLost` if some of that has expired. */
export async function copyIncrement({ node, folder, interruption }: Copying, previous: Manifest): Promise<Manifest> {
  const session = node.client.startSession();
  const run = <Reply>(command: Document) =>
    unlessAborted(node.run<Reply>(command, { session, promoteLongs: false }), interruption);
  const [file, hash, line] = [
    await open(join(folder, CHANGES_FILE), 'wx', 0o600),
    createHash('sha256'),
    new ProgressLine(),
  ];
  try {
    const reply = await run<PartReply & Batch>({ teselaBackupChanges: new Timestamp(previous.time.$timestamp) });
    let bytes = 0;
    for (let { cursor } = reply; ; ) {
      for (const { piece } of cursor.firstBatch ?? cursor.nextBatch ?? []) {
        await file.writeFile(piece.value());
        hash.update(piece.value());
        bytes += piece.length();
      }
      line.show(`Backing up ${formatSize(bytes)} of changes`);
      if (Number(cursor.id) === 0) break;
      const getMore = { getMore: cursor.id, collection: '$cmd.teselaBackupChanges', batchSize: PIECES_PER_BATCH };
      ({ cursor } = await run<Batch>(getMore));
    }
    await file.sync();
    return {
      ...headingOf(reply),
      after: previous.time,
      files: [{ path: CHANGES_FILE, bytes, sha256: hash.digest('hex') }],
    };
  } finally {
    line.clear();
    await Promise.all([file.close(), session.endSession()]);
  }
}
