import { Doc, type Field } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { CommandError } from '../../base/errors.js';
import type { Core } from '../../cluster/core.js';
import { Snapshot } from '../../execution/reads/snapshot.js';
import { bodyOf, expansionOf, keyOf, OPERATION_BITS, type StoredEvent } from '../../storage/history/event.js';
import type { StreamOptions } from './options.js';

const { update, replace } = OPERATION_BITS;
const WITH_PRE_IMAGE = update | replace | OPERATION_BITS.delete;

/** How many events ahead the documents of updates are fetched together. */
const LOOKUP_EVENTS_MAX = 256;

/** Adds to stored events what a stream's options ask for. It serves one batch, so its lookups are current. */
export class Presenter {
  readonly #lookedUp = new Map<StoredEvent, Doc | null>();

  constructor(
    private readonly core: Core,
    private readonly options: StreamOptions,
  ) {}

  needsLookup(event: StoredEvent): boolean {
    return event.operation === update && this.options.fullDocument === 'updateLookup' && !this.#lookedUp.has(event);
  }

  /** Fetches the present document of the event at `first`, and of its neighbours in the same collection. */
  async lookUp(events: readonly StoredEvent[], first: number): Promise<void> {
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

  present(event: StoredEvent): Doc {
    const { fullDocument, fullDocumentBeforeChange, isExpanded } = this.options;
    let body = bodyOf(event);
    const added: Field[] = [];
    if (isExpanded) {
      const expansion = expansionOf(event);
      added.push(...expansion.fields.filter(([name]) => name !== 'disambiguatedPaths'));
      if (event.operation === update) {
        const description = body.get('updateDescription') as Doc;
        const paths = expansion.get('disambiguatedPaths') ?? Doc.EMPTY;
        body = body.with('updateDescription', description.append([['disambiguatedPaths', paths]]));
      }
    }
    if (event.operation === update && fullDocument !== 'default') {
      const document =
        fullDocument === 'updateLookup' ? this.#takeLookedUp(event) : this.#image(event, 'after', fullDocument);
      added.push(['fullDocument', document]);
    }
    if (event.operation & WITH_PRE_IMAGE && fullDocumentBeforeChange !== 'off') {
      added.push(['fullDocumentBeforeChange', this.#image(event, 'before', fullDocumentBeforeChange)]);
    }
    return added.length > 0 ? body.append(added) : body;
  }

  #takeLookedUp(event: StoredEvent): Doc | null {
    const document = this.#lookedUp.get(event) as Doc | null;
    this.#lookedUp.delete(event);
    return document;
  }

  #image(event: StoredEvent, which: 'before' | 'after', mode: 'whenAvailable' | 'required'): Doc | null {
    const image = event.time > this.core.state.head.imageFloor ? event[which] : undefined;
    if (image || mode === 'whenAvailable') return image ?? null;
    const [name, events] = which === 'before' ? ['pre-image', 'update, delete and replace'] : ['post-image', 'update'];
    // Connectors recognise MongoDB's words, up to "was not found".
    throw new CommandError(
      'NoMatchingDocument',
      `Change stream was configured to require a ${name} for all ${events} events, ` +
        `but the ${name} was not found for event ` +
        `${formatValue(bodyOf(event).get('_id'))} on ${event.namespace}: changeStreamPreAndPostImages was off ` +
        'at the time of the write, or the image has expired',
    );
  }
}
