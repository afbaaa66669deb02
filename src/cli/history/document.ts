import type { Key } from '../admin/key.js';
import { FIRST_CONTACT_RETRY_MS, Hosts } from '../client/hosts.js';
import { toJsonLines } from '../ejson/write.js';
import { operationOf } from '../events/event.js';
import type { Moment } from '../events/moment.js';
import { DOCUMENT_OPERATIONS } from '../events/operation-types.js';
import { SERVER_CODE, serverCodeOf } from '../failure.js';
import type { CollectionName } from '../input/namespace.js';
import { ignoreStdoutErrors, writeToStdout } from '../output/stdout.js';
import { Bounds } from '../watch/bounds.js';
import { Cursor } from '../watch/cursor.js';
import type { StreamRequest } from '../watch/request.js';
import type { Start } from '../watch/start.js';
import { ResumingStream } from '../watch/stream.js';

export interface DocumentQuery {
  readonly uri: string;
  readonly collection: CollectionName;
  readonly key: Key;
  readonly since: Moment | undefined;
  readonly until: Moment | undefined;
  /** Whether a person reads stdout, rather than a program. */
  readonly isForReading: boolean;
  readonly interruption: AbortSignal;
  note(message: string): void;
}

const RETRY_MS = 30_000;

/** The node finds such a stream's events through the key filters of its history. */
const requestFor = ({ collection, key }: DocumentQuery): StreamRequest => ({
  scope: collection,
  options: { fullDocumentBeforeChange: 'whenAvailable' },
  stages: [
    { $tesela: { origin: true } },
    { $match: { $or: [{ 'documentKey._id': { $eq: key._id } }, { documentKey: { $exists: false } }] } },
    { $changeStreamSplitLargeEvent: {} },
  ],
  warnings: [],
});

/** Prints one document's changes, and returns how many there were. A person is also shown the drops between them. */
export async function printDocumentHistory(query: DocumentQuery): Promise<number> {
  const format = query.isForReading
    ? (await import('../delivery/destinations/terminal/describe.js')).createDescriber(process.stdout)
    : toJsonLines;
  const hosts = new Hosts(query.uri, query.interruption);
  ignoreStdoutErrors();
  let count = 0;
  try {
    for await (const events of eventsOf(hosts, query)) {
      const changes = events.filter((event) => DOCUMENT_OPERATIONS.has(operationOf(event) ?? ''));
      count += changes.length;
      const shown = query.isForReading ? events.filter((event) => operationOf(event) !== 'invalidate') : changes;
      if (!(await writeToStdout(format(shown)))) break;
    }
    return count;
  } finally {
    await hosts.close();
  }
}

/** A drop or a rename ends a collection's stream, so another is opened after each. */
async function* eventsOf(hosts: Hosts, query: DocumentQuery): AsyncGenerator<Buffer[]> {
  const { since, until, note } = query;
  const request = requestFor(query);
  const settings = { hosts, request, retryForMs: RETRY_MS, sendsHeartbeats: false, onLost() {}, onResumed() {} };
  const present = await hosts.first(FIRST_CONTACT_RETRY_MS, (link) => Cursor.present(link, request));
  const bounds = new Bounds({ since, until: until && until.seconds * 1000 < Date.now() ? until : present });
  const start: Start = since ? { kind: 'since', moment: since } : { kind: 'oldest' };
  let stream = await ResumingStream.open(settings, start).catch((error) => {
    if (serverCodeOf(error) !== SERVER_CODE.ChangeStreamHistoryLost) throw error;
    note('History does not reach back to --since, so this begins with the oldest change that is kept.');
    return ResumingStream.open(settings, { kind: 'oldest' });
  });
  try {
    for (;;) {
      const before = stream.position;
      const { events, position, ending } = bounds.cut(await stream.next(bounds.remaining), before);
      if (events.length > 0) yield events;
      if (ending === 'complete') return;
      if (ending !== 'invalidated') continue;
      await stream.close();
      stream = await ResumingStream.open(settings, { kind: 'startAfter', token: position });
    }
  } finally {
    await stream.close();
  }
}
