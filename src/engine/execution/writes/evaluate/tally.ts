import { Doc, type Fields } from '../../../base/bson/document.js';
import type { CommandError } from '../../../base/errors.js';
import { BARE_ERROR_BYTES } from '../../../base/limits.js';
import { countWhile } from '../../../base/structures/sorted.js';
import type { Progress } from '../../../storage/journal/record.js';
import type { WriteRequest } from '../request.js';
import { checkFitsReply } from './target.js';

/** Where in its command a commit begins. */
export interface Start extends Pick<Progress, 'next' | 'after' | 'space' | 'round' | 'upsertedBytes'> {
  /** The statements to run, in order, if not all of them are. */
  readonly only?: readonly number[] | undefined;
}

/** How far one commit takes a write command, and what it adds to the reply. */
export class Tally {
  readonly progress: Progress;

  constructor(
    private readonly request: WriteRequest,
    private readonly start: Start,
  ) {
    this.progress = { next: start.next, after: start.after, matched: 0, modified: 0 };
    if (start.space) this.progress.space = start.space;
    if (start.round) this.progress.round = start.round;
    if (start.upsertedBytes) this.progress.upsertedBytes = start.upsertedBytes;
  }

  /** Counts a document that the present statement has inserted, matched or deleted. */
  count(isModified: boolean, returned: Doc | undefined): void {
    const { progress } = this;
    const modified = Number(isModified);
    progress.matched++;
    progress.modified += modified;
    if (returned) progress.value = returned;
    if (!this.request.itemizes) return;
    progress.counts ??= [];
    const { next, counts } = progress;
    const earlier = counts.at(-1)?.[0] === next ? counts.pop() : undefined;
    counts.push([next, (earlier?.[1] ?? 0) + 1, (earlier?.[2] ?? 0) + modified]);
  }

  checkRoomForUpsert(document: Doc, returned: Doc | undefined): void {
    const idBytes = (this.progress.upsertedBytes ?? 0) + this.#entryFor(document).byteLength;
    checkFitsReply(idBytes + (returned?.byteLength ?? 0) + BARE_ERROR_BYTES * this.request.statements.length);
  }

  addUpsert(document: Doc): void {
    const { progress } = this;
    const entry = this.#entryFor(document);
    progress.upserted ??= [];
    progress.upserted.push(entry);
    progress.upsertedBytes = (progress.upsertedBytes ?? 0) + entry.byteLength;
  }

  addError({ code, message, details }: CommandError): void {
    const { progress } = this;
    progress.errors ??= [];
    progress.errors.push(Doc.from({ index: progress.next, code, errmsg: message, ...(details as Fields) }));
  }

  /** Goes on to the next statement, or past all that are left. */
  endStatement(endsCommand: boolean): void {
    const { progress } = this;
    const { only } = this.start;
    const following = only ? only[countWhile(only, (statement) => statement <= progress.next)] : progress.next + 1;
    progress.next = endsCommand || following === undefined ? this.request.statements.length : following;
    progress.after = undefined;
    if (progress.space) delete progress.space;
  }

  #entryFor(document: Doc): Doc {
    return Doc.from({ index: this.progress.next, _id: document.get('_id') });
  }
}
