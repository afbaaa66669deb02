import type { Token } from '../events/token.js';
import { Failure, SERVER_CODE, serverCodeOf } from '../failure.js';
import { namespaceOf } from '../input/namespace.js';
import type { Ends } from './copy.js';
import { Feed, nameOf } from './feed.js';
import { Source } from './source.js';

// A migration that has ended can be run again, as after a rehearsal. But once the application has moved, the target has
// the only copy of its writes, and following the source would overwrite them, or drop them with the old database.

const AWAIT_MS = 1;

/** Puts on record where the target's own history stands as the migration ends. */
export async function recordEnd({ source, target, ledger }: Ends): Promise<void> {
  const feed = await Feed.open(await Source.of(target.client, source.scope), undefined);
  await ledger.saveEnd(feed.position).finally(() => feed.close());
}

/** Refuses to go on with a migration that has ended, if anything else has written to its copies since. */
export async function reopen(ends: Ends): Promise<void> {
  const end = await ends.ledger.end();
  if (!end) return;
  const evidence = await findWrite(ends, end).catch((error) => {
    if (serverCodeOf(error) !== SERVER_CODE.ChangeStreamHistoryLost) throw error;
    return "the target's history no longer shows whether it has been in use since";
  });
  if (!evidence) return ends.ledger.saveEnd(undefined);
  throw new Failure(
    'failed',
    `This migration has ended, and ${evidence}. Going on could destroy those writes, so nothing was changed.`,
    'If they were only a trial, --restart drops the copies and begins again.',
  );
}

/** Deletes are no evidence, because TTL indexes have been making them. */
async function findWrite({ source, target, ledger }: Ends, after: Token): Promise<string | undefined> {
  const copied = new Set<string | undefined>((await ledger.entries()).map(({ targetKey }) => targetKey));
  const history = await Source.of(target.client, source.scope);
  const now = await history.now();
  const feed = await Feed.open(history, after);
  try {
    while (!feed.hasPassed(now)) {
      const notices = await feed.read(AWAIT_MS);
      const write = notices.find(({ id, operation, uuid }) => id && operation !== 'delete' && copied.has(uuid));
      if (write) return `${namespaceOf(nameOf(write))} has been written to since`;
    }
    return undefined;
  } finally {
    await feed.close();
  }
}
