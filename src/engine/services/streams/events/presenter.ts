import type { Doc, Field } from '../../../base/bson/document.js';
import { formatValue } from '../../../base/bson/format.js';
import { CommandError } from '../../../base/errors.js';
import type { ReadCore } from '../../../cluster/core.js';
import { Snapshot } from '../../../execution/reads/snapshot.js';
import {
  bodyOf,
  DOCUMENT_OPERATIONS,
  keyOf,
  OPERATION_BITS,
  type StoredEvent,
} from '../../../storage/history/events/event.js';
import { type Versions, writtenDocumentOf } from '../../../storage/history/events/versions.js';
import type { LiveQuery, Transition } from '../filters/live-query.js';
import type { StreamPlan } from '../plan.js';
import { extendEvent } from './extensions.js';
import { PatchedImages } from './patched-images.js';

const { update, replace } = OPERATION_BITS;
const WITH_PRE_IMAGE = update | replace | OPERATION_BITS.delete;

/** How many events ahead the documents of updates are fetched together. */
const LOOKUP_EVENTS_MAX = 256;

/** Adds to stored events what a stream's options ask for. It serves one batch, so its lookups are current. */
export class Presenter {
  readonly #lookedUp = new Map<StoredEvent, Doc | null>();
  /** The images of the patched event that was looked up last. */
  #patched: { readonly event: StoredEvent; readonly versions: Versions } | undefined;

  constructor(
    private readonly core: ReadCore,
    private readonly plan: StreamPlan,
  ) {}

  needsLookup(event: StoredEvent): boolean {
    return this.#needsImages(event) || this.#needsDocument(event);
  }

  /** Fetches what the event at `first` needs before it can be presented. */
  async lookUp(events: readonly StoredEvent[], first: number): Promise<void> {
    const event = events[first] as StoredEvent;
    if (this.#needsImages(event)) this.#patched = { event, versions: await PatchedImages.of(this.core).resolve(event) };
    if (this.#needsDocument(event)) await this.#lookUpDocuments(events, first);
  }

  #needsImages(event: StoredEvent): boolean {
    if (!event.isPatched || !this.plan.selection.wantsImages) return false;
    return event.time > this.core.state.head.imageFloor && this.#patched?.event !== event;
  }

  #needsDocument(event: StoredEvent): boolean {
    const { options, live } = this.plan;
    return event.operation === update && options.fullDocument === 'updateLookup' && !live && !this.#lookedUp.has(event);
  }

  /** Fetches the present document of the event at `first`, and of its neighbours in the same collection. */
  async #lookUpDocuments(events: readonly StoredEvent[], first: number): Promise<void> {
    const { namespace } = events[first] as StoredEvent;
    const updates = events
      .slice(first, first + LOOKUP_EVENTS_MAX)
      .filter((event) => event.namespace === namespace && event.operation === update);
    const snapshot = new Snapshot(this.core);
    const collection = snapshot.collection(namespace);
    const ids = updates.map(keyOf);
    const documents = collection ? await snapshot.fetch(collection, ids) : ids.map(() => undefined);
    for (const [at, document] of documents.entries()) this.#lookedUp.set(updates[at] as StoredEvent, document ?? null);
  }

  /** Undefined if the event is of no concern to the stream's live query. */
  present(event: StoredEvent): Doc | undefined {
    const { live, options } = this.plan;
    if (live && event.operation & DOCUMENT_OPERATIONS) return this.#presentLive(event, live);
    const { fullDocument } = options;
    if (event.operation !== update || fullDocument === 'default') return this.#complete(event, bodyOf(event));
    const document =
      fullDocument === 'updateLookup' ? this.#takeLookedUp(event) : this.#image(event, 'after', fullDocument);
    return this.#complete(event, bodyOf(event), document);
  }

  #presentLive(event: StoredEvent, live: LiveQuery): Doc | undefined {
    const versions = this.#versionsOf(event);
    const transition = live.transitionOf(event, versions);
    if (!transition) return undefined;
    const isLeaving = transition === 'leave';
    const body =
      isLeaving && event.operation === replace ? bodyOf(event).with('fullDocument', undefined) : bodyOf(event);
    return this.#complete(
      event,
      body,
      event.operation === update && !isLeaving ? versions.after : undefined,
      transition,
    );
  }

  /** @param fullDocument For an update. */
  #complete(event: StoredEvent, body: Doc, fullDocument?: Doc | null, transition?: Transition): Doc {
    const { fullDocumentBeforeChange, isExpanded } = this.plan.options;
    const added: Field[] = [];
    if (fullDocument !== undefined) added.push(['fullDocument', fullDocument]);
    if (event.operation & WITH_PRE_IMAGE && fullDocumentBeforeChange !== 'off') {
      added.push(['fullDocumentBeforeChange', this.#image(event, 'before', fullDocumentBeforeChange)]);
    }
    if (event.origin && this.plan.showsOrigin(event.origin)) added.push(['origin', event.origin]);
    if (transition) added.push(['live', transition]);
    return isExpanded || added.length > 0 ? extendEvent(body, isExpanded ? event : undefined, added) : body;
  }

  #versionsOf(event: StoredEvent): Versions {
    const required = (which: 'before' | 'after') => this.#image(event, which, 'required') as Doc;
    return {
      before: event.operation & WITH_PRE_IMAGE ? required('before') : undefined,
      after: event.operation === update ? required('after') : writtenDocumentOf(event),
    };
  }

  #takeLookedUp(event: StoredEvent): Doc | null {
    const document = this.#lookedUp.get(event) as Doc | null;
    this.#lookedUp.delete(event);
    return document;
  }

  #image(event: StoredEvent, which: 'before' | 'after', mode: 'whenAvailable' | 'required'): Doc | null {
    const versions = this.#patched?.event === event ? this.#patched.versions : event;
    const image = event.time > this.core.state.head.imageFloor ? versions[which] : undefined;
    if (image || mode === 'whenAvailable') return image ?? null;
    const [name, events] = which === 'before' ? ['pre-image', 'update, delete and replace'] : ['post-image', 'update'];
    // Connectors recognise MongoDB's words, up to "was not found".
    throw new CommandError(
      'NoMatchingDocument',
      `Change stream was configured to require a ${name} for all ${events} events, ` +
        `but the ${name} was not found for event ` +
        `${formatValue(bodyOf(event).get('_id'))} on ${event.namespace}: changeStreamPreAndPostImages was off ` +
        'at the time of the write, or the image has expired. `tesela config set images on` keeps images from now on.',
    );
  }
}
