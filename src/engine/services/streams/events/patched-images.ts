import type { Doc } from '../../../base/bson/document.js';
import { documentHashOf } from '../../../base/keys/partition.js';
import { Operation } from '../../../base/time/operation.js';
import type { ReadCore } from '../../../cluster/core.js';
import { DOCUMENT_OPERATIONS, keyOf, type StoredEvent } from '../../../storage/history/events/event.js';
import { baseOf, OWN_BASE, versionAfter } from '../../../storage/history/events/image-chains.js';
import type { Selection } from '../../../storage/history/events/selection.js';
import type { Versions } from '../../../storage/history/events/versions.js';
import { comparePositions, endOf, type Position } from '../../../storage/history/token.js';
import { scanHistory } from '../scan.js';

const CACHE_BYTES_MAX = 64 * 1024 * 1024;

/** The images of one event. */
interface Resolved extends Position, Versions {
  /** Its namespace and key. */
  readonly document: string;
}

const bytesOf = ({ before, after }: Versions) => (before?.byteLength ?? 0) + (after?.byteLength ?? 0);

/**
 * Works out the images of patched events, as `storage/history/events/image-chains.ts` describes. It keeps the latest results,
 * so that a stream applies one patch for each event, and streams that are in step share the work.
 */
export class PatchedImages {
  static readonly #ofNode = new WeakMap<ReadCore, PatchedImages>();

  /** Least recently used first. The documents are large, so there are few. */
  readonly #resolved = new Set<Resolved>();
  readonly #underWay = new Map<string, Promise<Versions>>();
  #bytes = 0;

  private constructor(private readonly core: ReadCore) {}

  static of(core: ReadCore): PatchedImages {
    const images = PatchedImages.#ofNode.get(core) ?? new PatchedImages(core);
    PatchedImages.#ofNode.set(core, images);
    return images;
  }

  /** It has neither version if the event's base has been lost. */
  resolve(event: StoredEvent): Promise<Versions> {
    const name = `${event.time} ${event.index}`;
    const resolving = this.#underWay.get(name) ?? this.#resolve(event).finally(() => this.#underWay.delete(name));
    this.#underWay.set(name, resolving);
    return resolving;
  }

  async #resolve(event: StoredEvent): Promise<Versions> {
    const document = `${event.namespace}\0${keyOf(event)}`;
    const known = this.#latestOf(document, event);
    if (known && comparePositions(known, event) === 0) return this.#keep(known);
    // An image that lies in a block would keep all of the block alive.
    const before = event.before?.detach() ?? (await this.#versionBefore(event, known));
    const resolved = { time: event.time, index: event.index, document, before, after: versionAfter(event, before) };
    return before ? this.#keep(resolved) : resolved;
  }

  async #versionBefore(event: StoredEvent, known: Resolved | undefined): Promise<Doc | undefined> {
    const { core } = this;
    const [key, base] = [keyOf(event), baseOf(event)];
    // The pre-image that it brought itself had expired when a backup took it.
    if (base === OWN_BASE) return undefined;
    const start = known && known.time >= base ? known : undefined;
    const selection: Selection = {
      namespace: event.namespace,
      partition: undefined,
      wantsImages: true,
      keyHashes: [documentHashOf(key)],
      readsExpired: true,
      operationsOf: () => DOCUMENT_OPERATIONS,
    };
    const operation = new Operation(core.scheduler);
    const bounds = { after: start ? { time: start.time, index: start.index } : endOf(base - 1), through: event };
    let version = start?.after;
    for await (const { events } of scanHistory(core, selection, bounds, operation)) {
      for (const earlier of events) {
        if (comparePositions(earlier, event) === 0 || keyOf(earlier) !== key) continue;
        version = versionAfter(earlier, version);
        await operation.pause();
      }
    }
    return version;
  }

  #latestOf(document: string, through: Position): Resolved | undefined {
    let latest: Resolved | undefined;
    for (const each of this.#resolved) {
      if (each.document !== document || comparePositions(each, through) > 0) continue;
      if (!latest || comparePositions(each, latest) > 0) latest = each;
    }
    return latest;
  }

  #keep(resolved: Resolved): Resolved {
    if (!this.#resolved.delete(resolved)) this.#bytes += bytesOf(resolved);
    this.#resolved.add(resolved);
    for (const oldest of this.#resolved) {
      if (this.#bytes <= CACHE_BYTES_MAX) break;
      this.#resolved.delete(oldest);
      this.#bytes -= bytesOf(oldest);
    }
    return resolved;
  }
}
