import type { MongoClient } from 'mongodb';
import { readAll, readBatches } from '../client/raw-reads.js';
import { toIndentedJson } from '../ejson/indent.js';
import { asDocument } from '../ejson/raw.js';
import type { Fields } from '../ejson/values.js';
import { toJsonLines } from '../ejson/write.js';
import { type CollectionName, mongoshHint, namespaceOf } from '../input/namespace.js';
import { ProgressLine } from '../output/progress.js';
import { ignoreStdoutErrors, writeToStdout } from '../output/stdout.js';
import { formatCount, formatSize } from '../units.js';

interface FindRequest {
  readonly client: MongoClient;
  readonly from: CollectionName;
  readonly query: { filter?: Fields; sort?: Fields; projection?: Fields; limit?: number };
  /** Whether a person reads the output, and not a program. */
  readonly isForReading: boolean;
  readonly note: (message: string) => void;
}

/** Prints the documents as they arrive, no faster than the reader takes them. */
export async function printDocuments({ client, from, query, isForReading, note }: FindRequest): Promise<void> {
  ignoreStdoutErrors();
  const database = client.db(from.database);
  const progress = new ProgressLine();
  const indented = (document: Buffer) => `${toIndentedJson(asDocument(document), process.stdout.columns || 80)}\n`;
  let [documents, bytes] = [0, 0];
  try {
    for await (const batch of readBatches(database, { find: from.collection, ...query })) {
      const text = isForReading ? batch.map(indented).join('') : toJsonLines(batch);
      if (!(await writeToStdout(text))) return;
      documents += batch.length;
      bytes += text.length;
      if (!process.stdout.isTTY) progress.show(`Found ${formatCount(documents, 'document')}, ${formatSize(bytes)}`);
    }
  } finally {
    progress.clear();
  }
  if (documents > 0) return;
  const listing = {
    listCollections: 1,
    filter: { name: from.collection },
    nameOnly: true,
    authorizedCollections: true,
  };
  if ((await readAll(database, listing)).length === 0) {
    note([`The collection ${namespaceOf(from)} does not exist.`, mongoshHint(from) ?? ''].join(' ').trim());
  } else if (isForReading) note('No document matches.');
}
