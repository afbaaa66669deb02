import { Type } from '../../../../engine/base/bson/value.js';
import {
  asDocument,
  fieldOf,
  findElement,
  hasName,
  pastName,
  pastValue,
  type RawValue,
  stringOf,
  valueOfElement,
} from '../../../ejson/raw.js';
import { scopeIn } from '../../../events/event.js';
import { DOCUMENT_OPERATIONS } from '../../../events/operation-types.js';
import type { CollectionName } from '../../../input/namespace.js';
import { isInternal } from '../../../mirror/catalog.js';
import { Rejection } from '../../destination.js';

const SCHEMA_OPERATIONS = new Set(['create', 'createIndexes', 'drop', 'rename', 'modify', 'dropIndexes']);

/**
 * An event that changes a copy. It holds offsets into the event's bytes, because a view of each field would cost more
 * than writing the row does.
 */
export class Change {
  /**
   * @param idElement The offset of the element `documentKey._id`, or 0 if the event has none.
   * @param documentAt Where `fullDocument` starts, or 0 if the event does not have the whole document.
   * @param isGone Whether the document was deleted, or no longer matches the watch's filter.
   */
  constructor(
    readonly bytes: Buffer,
    readonly operation: string,
    readonly name: CollectionName,
    readonly idElement: number,
    readonly documentAt: number,
    readonly isGone: boolean,
  ) {}

  get isOfDocument(): boolean {
    return DOCUMENT_OPERATIONS.has(this.operation);
  }

  get id(): RawValue | undefined {
    return valueOfElement(this.bytes, this.idElement);
  }

  get document(): Buffer | undefined {
    const { bytes, documentAt } = this;
    return documentAt ? bytes.subarray(documentAt, pastValue(bytes, Type.object, documentAt)) : undefined;
  }

  field(name: 'updateDescription' | 'operationDescription'): RawValue | undefined {
    return fieldOf(asDocument(this.bytes), name);
  }

  /** Of a rename. */
  get newName(): CollectionName {
    return nameIn(fieldOf(asDocument(this.bytes), 'to'), 'to');
  }
}

export const missing = (field: string): Rejection =>
  new Rejection(`the event has no ${field}, which --pipeline must not remove`, true);

function nameIn(namespace: RawValue | undefined, field: string): CollectionName {
  const { database, collection } = scopeIn(namespace);
  if (database === undefined || collection === undefined) throw missing(field);
  return { database, collection };
}

/** Decodes a field again only when it differs from that of the event before, which it seldom does. */
class RepeatedField<Value> {
  #element: Buffer | undefined;
  #value: Value | undefined;

  constructor(private readonly decode: (field: RawValue | undefined) => Value) {}

  read(bytes: Buffer, at: number): Value {
    if (at === 0 || !this.#isAt(bytes, at)) {
      const field = valueOfElement(bytes, at);
      this.#value = this.decode(field);
      this.#element = field && Buffer.from(bytes.subarray(at, pastName(bytes, at + 1) + field.bytes.length));
    }
    return this.#value as Value;
  }

  #isAt(bytes: Buffer, at: number): boolean {
    const element = this.#element;
    if (!element) return false;
    for (let i = 0; i < element.length; i++) if (bytes[at + i] !== element[i]) return false;
    return true;
  }
}

export class ChangeReader {
  readonly #operation = new RepeatedField((field) => {
    const operation = stringOf(field);
    if (operation === undefined) throw missing('operationType');
    return DOCUMENT_OPERATIONS.has(operation) || SCHEMA_OPERATIONS.has(operation) ? operation : undefined;
  });
  readonly #name = new RepeatedField((field) => {
    const name = nameIn(field, 'ns');
    return isInternal(name.database) ? undefined : name;
  });

  constructor(private readonly stillMatches: ((event: Buffer) => boolean) | undefined) {}

  /** Undefined for an event that changes nothing in a copy, such as the end of a snapshot. */
  read(bytes: Buffer): Change | undefined {
    let operationElement = 0;
    let nameElement = 0;
    let idElement = 0;
    let documentAt = 0;
    let hasLeft = false;
    for (let at = 4, type = bytes[at]; type; type = bytes[at]) {
      const valueAt = pastName(bytes, at + 1);
      if (hasName(bytes, at, 'operationType')) operationElement = at;
      else if (hasName(bytes, at, 'ns')) nameElement = at;
      else if (hasName(bytes, at, 'live')) hasLeft = stringOf(valueOfElement(bytes, at)) === 'leave';
      // An update's `fullDocument` is null if it was looked up too late.
      else if (type === Type.object) {
        if (hasName(bytes, at, 'documentKey')) idElement = findElement(bytes, valueAt, '_id');
        else if (hasName(bytes, at, 'fullDocument') && findElement(bytes, valueAt, '_id')) documentAt = valueAt;
      }
      at = pastValue(bytes, type, valueAt);
    }
    const operation = this.#operation.read(bytes, operationElement);
    const name = operation && this.#name.read(bytes, nameElement);
    if (!name) return undefined;
    if (this.stillMatches && (operation === 'update' || operation === 'replace')) hasLeft = !this.stillMatches(bytes);
    return new Change(bytes, operation, name, idElement, documentAt, hasLeft || operation === 'delete');
  }
}
