import { type Collation, storedCollation } from '../../base/bson/collation.js';
import { Doc } from '../../base/bson/document.js';
import { FieldReader } from '../../base/bson/fields.js';
import { wholeNumber } from '../../base/bson/numbers.js';
import type { Value } from '../../base/bson/value.js';
import { databaseOf, type Namespace, toNamespace } from '../../base/namespace.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { type Environment, timelessVariables } from '../../query/environment.js';
import { ARRIVAL_INDEX } from '../../query/indexes/arrival.js';
import { ID_INDEX, IndexDefinition } from '../../query/indexes/definition.js';
import { compileFilter, type Predicate } from '../../query/match/compile.js';
import type { Definition, IndexSpec } from '../journal/record.js';
import { type Space, UNSTORED } from '../store/tables/versioned-table.js';

/** The option with which `tesela migrate` keeps a copy from deleting what its source still has. */
export const PAUSE_DELETES = 'teselaPauseDeletes';
export const IMAGES_OPTION = 'changeStreamPreAndPostImages';
const IMAGES_ON = Doc.from({ enabled: true });

const isOff = (images: Value): boolean => !new FieldReader(images as Doc, IMAGES_OPTION).flag('enabled');

/** A collection that has turned images off stores that, so that the cluster's default passes it by. MongoDB shows nothing. */
export function withoutImagesOff(options: Doc): Doc {
  const images = options.get(IMAGES_OPTION);
  return images !== undefined && isOff(images) ? options.with(IMAGES_OPTION, undefined) : options;
}

export interface StoredCollection extends Definition {
  readonly space: Space;
  /** The time of its last change of definition. */
  readonly version: ClusterTime;
  /** The cluster's setting `images` as of this version. */
  readonly imagesByDefault?: boolean;
  readonly indexes: readonly (IndexSpec & { readonly space: Space })[];
}

export interface Index extends IndexSpec {
  readonly space: Space;
  readonly definition: IndexDefinition;
}

export interface Validator {
  readonly filter: Doc;
  /** The caller sets the present time in this before it calls `accepts`. */
  readonly environment: Environment & { readonly variables: Map<string, Value | undefined> };
  readonly accepts: Predicate;
}

/** The bounds of a capped collection. */
export interface Cap {
  readonly bytesMax: number;
  readonly documentsMax: number;
  /** Leads to the documents in the order of their insertion. Its entries are stored under the collection's space. */
  readonly order: Index;
}

/**
 * One version of a collection or a view, with its options compiled. The rules for what clients may ask are not checked
 * again here, so that a stricter release still opens what an earlier one stored.
 */
export class Collection {
  readonly space: Space;
  readonly version: ClusterTime;
  readonly uuid: Buffer | undefined;
  readonly options: Doc;
  /** The indexes that store entries. Documents are kept in `_id` order, so `_id_` is among them only under a collation. */
  readonly indexes: readonly Index[];
  /** The indexes that users made. */
  readonly secondaryIndexes: readonly Index[];
  /** The index on `_id`, as `listIndexes` shows it. */
  readonly idIndexSpec: Doc;
  readonly cap: Cap | undefined;
  /** How many of this node's queries have read through each index, by its name. It is no part of the replicated state. */
  readonly uses = new Map<string, number>();
  readonly collation: Collation | undefined;
  readonly keepsImages: boolean;
  /** Whether its TTL indexes and its cap delete nothing for now. */
  readonly pausesDeletes: boolean;
  readonly view: { readonly source: Namespace; readonly pipeline: readonly Value[] } | undefined;
  #validator: Validator | undefined;

  /** A collection that is only defined so far, and has no place in the store. */
  static unstored(namespace: Namespace, definition: Definition): Collection {
    const indexes = definition.indexes.map((index) => ({ ...index, space: UNSTORED }));
    // The default may change before it is stored, so its writes bring pre-images in any case.
    return new Collection(namespace, {
      ...definition,
      indexes,
      space: UNSTORED,
      version: UNSTORED,
      imagesByDefault: true,
    });
  }

  constructor(
    readonly namespace: Namespace,
    readonly stored: StoredCollection,
  ) {
    const { options } = stored;
    this.space = stored.space;
    this.version = stored.version;
    this.uuid = stored.uuid;
    this.options = options;
    this.collation = storedCollation(options.get('collation'));
    const images = options.get(IMAGES_OPTION);
    this.keepsImages =
      images === undefined ? this.uuid !== undefined && Boolean(stored.imagesByDefault) : !isOff(images);
    this.indexes = stored.indexes.map((index) => ({ ...index, definition: new IndexDefinition(index.spec) }));
    this.secondaryIndexes = this.indexes.filter(({ definition }) => definition.name !== ID_INDEX.name);
    this.pausesDeletes = options.get(PAUSE_DELETES) === true;
    const clustered = options.get('clusteredIndex') as Doc | undefined;
    this.idIndexSpec = (clustered?.with('clustered', true) ?? ID_INDEX.spec).with('collation', this.collation?.spec);

    const bytesMax = wholeNumber(options.get('size'));
    const documentsMax = wholeNumber(options.get('max')) ?? Number.POSITIVE_INFINITY;
    const order = { space: this.space, spec: ARRIVAL_INDEX.spec, definition: ARRIVAL_INDEX };
    this.cap = bytesMax ? { bytesMax, documentsMax, order } : undefined;

    const viewOn = options.get('viewOn');
    const pipeline = options.get('pipeline') as readonly Value[];
    this.view =
      typeof viewOn === 'string' ? { source: toNamespace(databaseOf(namespace), viewOn), pipeline } : undefined;
  }

  /** Compiled when a write first needs it, so that apply never depends on it. */
  get validator(): Validator | undefined {
    if (this.#validator) return this.#validator;
    const filter = this.options.get('validator');
    if (!(filter instanceof Doc)) return undefined;
    const environment = { collation: this.collation, variables: timelessVariables() };
    this.#validator = { filter, environment, accepts: compileFilter(filter, environment) };
    return this.#validator;
  }

  /** The options as clients see them. They say whether images are kept, and not whether a setting is the cause. */
  get shownOptions(): Doc {
    const options = withoutImagesOff(this.options);
    return this.keepsImages && !options.get(IMAGES_OPTION) ? options.with(IMAGES_OPTION, IMAGES_ON) : options;
  }

  countUse(index: string): void {
    this.uses.set(index, (this.uses.get(index) ?? 0) + 1);
  }

  index(name: string): Index | undefined {
    return this.indexes.find(({ definition }) => definition.name === name);
  }
}
