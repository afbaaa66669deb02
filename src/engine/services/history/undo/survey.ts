import type { Doc } from '../../../base/bson/document.js';
import type { Binary } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import type { Namespace } from '../../../base/namespace.js';
import { earliestTimeOf, type OperationId, type Origin, operationOf } from '../../../base/origin.js';
import { type ClusterTime, describeTime, toTimestamp } from '../../../base/time/cluster-time.js';
import type { Operation } from '../../../base/time/operation.js';
import type { ReadCore } from '../../../cluster/core.js';
import {
  ALL_OPERATIONS,
  bodyOf,
  DOCUMENT_OPERATIONS,
  expansionOf,
  hasImages,
  keyOf,
  OPERATION_BITS,
  type StoredEvent,
} from '../../../storage/history/events/event.js';
import type { Selection } from '../../../storage/history/events/selection.js';
import { storedVersionsOf } from '../../../storage/history/events/versions.js';
import { endOf } from '../../../storage/history/token.js';
import { PatchedImages } from '../../streams/events/patched-images.js';
import { scanHistory } from '../../streams/scan.js';
import { Scope } from '../../streams/scope.js';
import { withChange } from './later-changes.js';
import type { Subject, Worksheet } from './worksheet.js';

const { insert, drop, dropView, dropDatabase, rename } = OPERATION_BITS;
/** These lose documents, or move them, with no event for each. */
const IRREVERSIBLE = drop | dropView | dropDatabase | rename;
const CLUSTER = Scope.named('');

export interface UndoRights {
  maySee(origin: Origin): boolean;
  /** Each throws unless the client may read the changes of the collection, or change its documents. */
  checkMayWatch(namespace: Namespace): void;
  checkMayWrite(namespace: Namespace): void;
}

/** A collection that the operation changed, under the name that it had then. */
export interface Changed {
  readonly namespace: Namespace;
  readonly uuid: Buffer;
}

const uuidOf = (event: StoredEvent): Buffer => (expansionOf(event).get('collectionUUID') as Binary).bytes;

/** Reads from history what an operation changed, and what has happened to those documents since. */
export class Survey {
  readonly collections: Changed[] = [];
  /** Of its first commit. */
  start: { readonly origin: Origin; readonly time: ClusterTime } | undefined;
  /** About what putting it all back would write. */
  bytes = 0;
  #endTime: ClusterTime = 0;
  readonly #placeByUuid = new Map<string, number>();
  /** The buckets of its documents, which rule out most later events without a search. */
  readonly #buckets = new Set<number>();
  #commit: { readonly time: ClusterTime; readonly isOwn: boolean } | undefined;

  constructor(
    private readonly core: ReadCore,
    readonly id: OperationId,
    private readonly worksheet: Worksheet,
    private readonly rights: UndoRights,
    private readonly operation: Operation,
  ) {}

  /** Fills in the worksheet's documents. Throws if the operation cannot be undone. */
  async findDocuments(): Promise<void> {
    const { replica } = this.core;
    const after = endOf(earliestTimeOf(this.id) - 1);
    replica.history.checkHeld(after, `The operation ${this.id} began before that.`);
    const selection = selectionOf(false, (namespace) => (CLUSTER.contains(namespace) ? ALL_OPERATIONS : 0));
    for await (const { events } of scanHistory(
      this.core,
      selection,
      { after, through: endOf(replica.time) },
      this.operation,
    )) {
      for (const event of events) {
        if (this.#isOwn(event)) this.#noteOwn(event);
        else if (event.operation & DOCUMENT_OPERATIONS && this.#buckets.has(event.bucket)) this.#noteLater(event);
        else continue;
        if (this.operation.mustPause) await this.operation.yield();
      }
    }
    if (!this.start) {
      throw new CommandError(
        'NoSuchKey',
        `History has no operation ${this.id}, or it is another user's, which takes the action teselaSeeOrigins`,
      );
    }
    if (this.collections.length === 0) {
      throw new CommandError(
        'IllegalOperation',
        `The operation ${this.id} changed no document, so there is nothing to undo`,
      );
    }
  }

  /** Fills in the worksheet's steps, with the versions of each document. Only now are images read. */
  async findSteps(): Promise<void> {
    const { core, worksheet, operation } = this;
    const names = new Set(this.collections.map(({ namespace }) => namespace));
    const selection = selectionOf(true, (namespace) => (names.has(namespace) ? DOCUMENT_OPERATIONS : 0));
    const bounds = { after: endOf((this.start?.time as ClusterTime) - 1), through: endOf(this.#endTime) };
    for await (const { events } of scanHistory(core, selection, bounds, operation)) {
      for (const event of events) {
        if (!this.#isOwn(event)) continue;
        const versions = event.isPatched ? await PatchedImages.of(core).resolve(event) : storedVersionsOf(event);
        if (!versions?.before && !versions?.after) throw this.#lacksImages(event);
        worksheet.addStep(this.#subjectOf(event) as Subject, versions);
        this.bytes += (versions.before?.byteLength ?? 0) + (versions.after?.byteLength ?? 0);
        if (operation.mustPause) await operation.yield();
      }
    }
  }

  #isOwn({ time, origin }: StoredEvent): boolean {
    if (this.#commit?.time !== time) {
      this.#commit = {
        time,
        isOwn: origin !== undefined && operationOf(origin) === this.id && this.rights.maySee(origin),
      };
    }
    return this.#commit.isOwn;
  }

  #noteOwn(event: StoredEvent): void {
    const { time, origin, operation, namespace } = event;
    this.start ??= { origin: (origin as Origin).detach(), time };
    this.#endTime = time;
    if (operation & IRREVERSIBLE) throw this.#irreversible();
    if (!(operation & DOCUMENT_OPERATIONS)) return;
    const uuid = uuidOf(event).toString('hex');
    if (!this.#placeByUuid.has(uuid)) {
      this.rights.checkMayWatch(namespace);
      this.#placeByUuid.set(uuid, this.collections.push({ namespace, uuid: Buffer.from(uuid, 'hex') }) - 1);
    }
    if (operation !== insert && (!hasImages(event) || time <= this.core.state.head.imageFloor))
      throw this.#lacksImages(event);
    const [place, documentKey] = [this.#placeByUuid.get(uuid) as number, bodyOf(event).get('documentKey') as Doc];
    this.worksheet.addSubject(
      place,
      keyOf(event),
      documentKey,
      operation !== insert,
      operation !== OPERATION_BITS.delete,
    );
    this.#buckets.add(event.bucket);
  }

  #noteLater(event: StoredEvent): void {
    const subject = this.#subjectOf(event);
    if (subject) this.worksheet.setLater(subject, withChange(subject.later, event.origin as Origin, this.id));
  }

  #subjectOf(event: StoredEvent): Subject | undefined {
    const place = this.#placeByUuid.get(uuidOf(event).toString('hex'));
    return place === undefined ? undefined : this.worksheet.find(place, keyOf(event));
  }

  /** The time before the operation is in the error, so that a client can say how to restore to it. */
  #refusal(code: 'IllegalOperation' | 'NoMatchingDocument', reason: string): CommandError {
    const before = (this.start?.time as ClusterTime) - 1;
    const message = `${reason} A backup can be restored to just before it, ${describeTime(before)}.`;
    return new CommandError(code, message, { restoreUntil: toTimestamp(before) });
  }

  #irreversible(): CommandError {
    return this.#refusal(
      'IllegalOperation',
      `The operation ${this.id} dropped or renamed something, which undo cannot put back.`,
    );
  }

  #lacksImages({ namespace }: StoredEvent): CommandError {
    return this.#refusal(
      'NoMatchingDocument',
      `Undo needs images, and ${namespace} kept none at the time, or they have expired. ` +
        '`tesela config set images on` keeps them from now on.',
    );
  }
}

const selectionOf = (wantsImages: boolean, operationsOf: Selection['operationsOf']): Selection => ({
  namespace: undefined,
  partition: undefined,
  wantsImages,
  operationsOf,
});
