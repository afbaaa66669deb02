import { idOf } from '../ejson/raw.js';
import { isCapped } from '../mirror/catalog.js';
import type { Copy, Ends } from './copy.js';

/** With several batches under way, the target has work while one waits for its disk and the next is being read. */
const WRITES_UNDER_WAY_MAX = 3;

export interface ScanSettings extends Pick<Ends, 'source' | 'ledger'> {
  readonly signal: AbortSignal;
  /** By `performance.now()`. */
  readonly untilMs: number;
  onCopied(documents: number): void;
}

/**
 * Copies a collection's documents, from where its entry says, until they are all copied or the time is up. No write is
 * under way any more when it returns or throws.
 *
 * A capped collection has no key that follows its order. It is copied in one go, a batch at a time, and after a crash it
 * is read again from its start, which leaves the documents that were copied where they are.
 */
export async function scan(copy: Copy, { source, ledger, signal, untilMs, onCopied }: ScanSettings): Promise<void> {
  const { entry, listing } = copy;
  const isOrdered = isCapped(listing);
  if (isOrdered) entry.copiedDocuments = 0;
  /** Each resolves once its batch, and all before it, are written and on record. */
  const underWay: Promise<void>[] = [];

  const write = async (batch: Buffer[], earlier: Promise<void> | undefined) => {
    const [own] = await Promise.allSettled([copy.insert(batch), earlier]);
    await earlier;
    if (own.status === 'rejected') throw own.reason;
    entry.copiedDocuments += batch.length;
    if (!isOrdered) entry.after = idOf(batch.at(-1) as Buffer);
    await ledger.saveEntry(entry);
    onCopied(batch.length);
  };

  let last: Promise<void> | undefined;
  try {
    for await (const batch of source.scan(listing, entry.after)) {
      if (underWay.length >= (isOrdered ? 1 : WRITES_UNDER_WAY_MAX)) await underWay.shift();
      signal.throwIfAborted();
      last = write(batch, last);
      // Its failure is met when it is awaited, which may be later than Node.js would look for a handler.
      last.catch(() => {});
      underWay.push(last);
      if (!isOrdered && performance.now() > untilMs) return;
    }
  } finally {
    await last;
  }
  entry.isCopied = true;
  entry.after = undefined;
  await ledger.saveEntry(entry);
}
