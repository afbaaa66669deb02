import { isDeepStrictEqual } from 'node:util';
import { countWhile } from '../../../engine/base/structures/sorted.js';
import { type Read, type Target, targetOf } from './evidence.js';
import { type Change, groupChanges } from './replay.js';
import { compareTimes } from './streams.js';
import { type Violation, violation } from './violation.js';
import type { AuthorOf } from './writes.js';

/**
 * Each read returns what replaying the stream gives at one point between commits, and that point is past every
 * write acknowledged before the read began. Point `n` is the state after `n` changes.
 */
export function* checkReads(
  reads: readonly Read[],
  changes: readonly Change[],
  authorOf: AuthorOf,
): Generator<Violation> {
  const points = new Points(changes, authorOf);
  for (const read of reads) {
    const breach = points.check(read);
    if (breach) yield breach;
  }
}

class Points {
  readonly #byCollection: Map<string, Change[]>;
  /** Each version of each document, under its target and author: the change that made it and the one that ended it. */
  readonly #versions = new Map<string, { readonly made: Change; ended?: Change }>();
  /** In order of moment: the point that must be visible from then on. */
  readonly #acknowledged: { readonly moment: number; point: number }[];

  constructor(
    private readonly changes: readonly Change[],
    authorOf: AuthorOf,
  ) {
    this.#byCollection = groupChanges(changes, ({ event }) => event.ns.coll);
    for (const change of changes) {
      const { target, before, after } = change;
      const superseded = before && this.#versions.get(versionName(target, before.by));
      if (superseded) superseded.ended = change;
      if (after) this.#versions.set(versionName(target, after.by), { made: change });
    }
    this.#acknowledged = changes
      .flatMap((change) => {
        const write = authorOf(change);
        return write?.outcome.is === 'acknowledged' ? [{ moment: write.endedAt, point: change.index + 1 }] : [];
      })
      .sort((a, b) => a.moment - b.moment);
    let furthest = 0;
    for (const entry of this.#acknowledged) entry.point = furthest = Math.max(furthest, entry.point);
  }

  check(read: Read): Violation | undefined {
    const reader = `A read of ${read.collection} on ${read.node}`;
    let first = 0;
    let last = this.changes.length;
    for (const document of read.documents) {
      const version = this.#versions.get(versionName(targetOf(read.collection, document._id), document.by));
      if (!version || !isDeepStrictEqual(version.made.after, document)) {
        return violation('replay', `${reader} returned ${JSON.stringify(document)}, which replay never gives.`);
      }
      first = Math.max(first, version.made.index + 1);
      last = Math.min(last, version.ended?.index ?? last);
    }
    if (new Set(read.documents.map(({ _id }) => _id)).size < read.documents.length) {
      return violation('replay', `${reader} returned a document twice.`);
    }

    const required = this.#acknowledged[countWhile(this.#acknowledged, ({ moment }) => moment < read.startedAt) - 1];
    if (this.#fits(read, Math.max(first, required?.point ?? 0), last)) return undefined;
    const events = [this.changes[first - 1], this.changes[last]].flatMap((change) => change?.event ?? []);
    return this.#fits(read, first, last)
      ? violation('stale-read', `${reader} missed a write that was acknowledged before it began.`, ...events)
      : violation('replay', `${reader} returned documents that replay gives at no one point.`, ...events);
  }

  /** Given that every document of the read is there at each of these points. */
  #fits({ collection, isWhole, documents }: Read, first: number, last: number): boolean {
    const own = this.#byCollection.get(collection) ?? [];
    for (let point = first; point <= last; point++) {
      const [previous, next] = [this.changes[point - 1], this.changes[point]];
      if (previous && next && compareTimes(previous.event, next.event) === 0) continue;
      const size = own[countWhile(own, ({ index }) => index < point) - 1]?.size ?? 0;
      if (!isWhole || size === documents.length) return true;
    }
    return false;
  }
}

const versionName = (target: Target, by: number): string => `${target} ${by}`;
