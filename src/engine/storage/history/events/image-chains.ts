import type { Doc } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';
import type { Binary } from '../../../base/bson/value.js';
import { decode } from '../../../base/codec.js';
import { SNAPSHOT_WINDOW_MS } from '../../../base/limits.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { applyPatch, type Patch } from '../../journal/patch.js';
import type { ClusterState } from '../../state/cluster-state.js';
import type { Collection } from '../../state/collection.js';
import { expansionOf, keyOf, lengthOf, type StoredEvent } from './event.js';
import { writtenDocumentOf } from './versions.js';

// The images of a small update of a large document would be two copies of that document, and the journal would carry
// one of them. So such an update is stored as a patch and the time of its base: an earlier event that holds the
// document whole. A reader gets the images by applying the document's events from the base on.
//
// 1. An update whose document has no base brings its pre-image, and so becomes the base.
// 2. Later updates name that base, until the chain is long or old. The next one then brings its pre-image again.
// 3. A segment that holds a base is kept for as long as any image needs it, even after its own events have expired.
//
// A base needs no guard. Whatever is written in between is in history too, with its images, because the commit is void
// unless its collection still has the version that it had at the base.

/** A smaller document costs less to keep whole than a reader would pay to look for its base. */
export const PATCHED_DOCUMENT_BYTES_MIN = 64 * 1024;
/** Bounds what a reader must apply to get one image. */
const LINKS_MAX = 128;
/** Bounds how far back a reader must look, and how long a segment can outlast the retention. */
export const BASE_AGE_MS_MAX = 60 * 60_000;
const RETENTION_SHARE_MAX = 0.1;
const DOCUMENTS_MAX = 4096;
const KEY_LENGTH_MAX = 256;

/** The base of an update that brings its own pre-image. */
export const OWN_BASE: ClusterTime = 0;

export const baseOf = (event: StoredEvent): ClusterTime => Number(expansionOf(event).get('base'));

/** The document after an event, given the one before it. Undefined after a delete, or if there is no telling. */
export function versionAfter(event: StoredEvent, previous: Doc | undefined): Doc | undefined {
  if (!event.isPatched) return event.after ?? writtenDocumentOf(event);
  const before = event.before ?? previous;
  return before && applyPatch(before, decode<Patch>((expansionOf(event).get('patch') as Binary).bytes));
}

/** The bases of the large documents that were written last. Only writers ask it, so it need not be replicated. */
export class ImageBases {
  /** Oldest first. */
  readonly #chains = new Map<string, { readonly base: ClusterTime; links: number }>();

  constructor(private readonly state: Pick<ClusterState, 'head' | 'timeline'>) {}

  note(event: StoredEvent): void {
    const isBase = event.isPatched
      ? event.before !== undefined
      : lengthOf(event) >= PATCHED_DOCUMENT_BYTES_MIN && writtenDocumentOf(event) !== undefined;
    if (!isBase && !event.isPatched) return;
    const name = `${event.namespace}\0${keyOf(event)}`;
    const chain = this.#chains.get(name);
    if (chain) chain.links++;
    if (!isBase || name.length > event.namespace.length + KEY_LENGTH_MAX) return;
    this.#chains.delete(name);
    this.#chains.set(name, { base: event.time, links: 0 });
    if (this.#chains.size > DOCUMENTS_MAX) this.#chains.delete(this.#chains.keys().next().value as string);
  }

  /** The base that the next small update of a document should name. */
  baseFor({ namespace, version }: Collection, key: Key): ClusterTime {
    const chain = this.#chains.get(`${namespace}\0${key}`);
    if (!chain || chain.links >= LINKS_MAX || chain.base <= version) return OWN_BASE;
    const { head, timeline } = this.state;
    const { historyRetentionSeconds, imageRetentionSeconds } = head.settings;
    const retentionMs = 1000 * Math.min(historyRetentionSeconds, imageRetentionSeconds ?? historyRetentionSeconds);
    // Nothing holds the base until the update is applied, which for a transaction may be a snapshot's life from now.
    const ageMsMax = Math.min(BASE_AGE_MS_MAX, (retentionMs - SNAPSHOT_WINDOW_MS) * RETENTION_SHARE_MAX);
    const isFresh = ageMsMax > 0 && chain.base > Math.max(head.imageFloor, timeline.timeAgo(ageMsMax));
    return isFresh ? chain.base : OWN_BASE;
  }
}
