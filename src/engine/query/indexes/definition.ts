import { type Collation, storedCollation } from '../../base/bson/collation.js';
import { Doc } from '../../base/bson/document.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { PathWalker } from '../../base/bson/path-walker.js';
import { CommandError } from '../../base/errors.js';
import { INDEX_KEY_BYTES_MAX, INDEX_KEYS_MAX, UNIQUE_KEYS_MAX } from '../../base/limits.js';
import { runToEnd, type Sliced } from '../../base/structures/sliced.js';
import { bytesOfFields } from '../field-bytes.js';
import { compileCondition } from '../match/compile.js';
import { type Condition, operatorsIn, type Path } from '../match/condition.js';
import { parseFilter } from '../match/parse.js';
import type { Test } from '../match/traverse.js';
import type { KeyField } from '../sort.js';
import { TextFields } from '../text/fields.js';
import { type Tuple, type Tuples, tuplesOf } from '../tuples.js';
import { type Grids, geoTuples, gridsOf } from './keys/geo-keys.js';
import { textTuples } from './keys/text-keys.js';
import {
  type IndexKind,
  isHashed,
  isIdPattern,
  kindOf,
  normalizeSpec,
  parseKeyPattern,
  wildcardRootOf,
} from './specs/spec.js';
import { leavesOf } from './wildcard.js';

export interface IndexKeys {
  /** Distinct. There are none if a sparse or partial index leaves the document out. */
  readonly keys: readonly Key[];
  /** A bit for each field on whose path the document has an array, from the lowest. */
  readonly arrayFields: number;
}

/** The keys of so many bytes of text, geometry or arrays take some tens of milliseconds at the worst. */
const UNPREPARED_BYTES_MAX = 16 * 1024;
const KEY_BYTES_PER_STEP = 16 * 1024;

/** Makes an index's keys. Values have the same key exactly if they are equal under the index's collation. */
export class IndexDefinition {
  readonly name: string;
  readonly kind: IndexKind;
  readonly keyPattern: Doc;
  readonly fields: readonly KeyField[];
  readonly unique: boolean;
  /** Whether it refuses new duplicates, as one that is being prepared to become unique already does. */
  readonly refusesDuplicates: boolean;
  readonly sparse: boolean;
  readonly hidden: boolean;
  readonly expireAfterSeconds: number | undefined;
  readonly collation: Collation | undefined;
  readonly partial: Condition | undefined;
  readonly wildcardRoot: Path | undefined;
  /** What a text index reads. */
  readonly text: TextFields | undefined;
  /** How a geospatial index divides each of its fields. */
  readonly grids: Grids | undefined;
  /** The top-level fields that its keys depend on. `undefined` is all of them. */
  readonly #inputs: ReadonlySet<string | undefined> | undefined;
  readonly #covers: Test | undefined;
  readonly #prepared = new WeakMap<Doc, IndexKeys | CommandError>();
  readonly #isHashed: boolean;
  readonly #paths: readonly PathWalker[];

  /** @param spec As `listIndexes` shows it. */
  constructor(readonly spec: Doc) {
    this.name = spec.get('name') as string;
    this.keyPattern = spec.get('key') as Doc;
    this.kind = kindOf(this.keyPattern);
    this.text = this.kind === 'text' ? new TextFields(spec) : undefined;
    this.grids = this.kind === '2d' || this.kind === '2dsphere' ? gridsOf(spec) : undefined;
    this.fields = parseKeyPattern(this.keyPattern);
    this.unique = spec.get('unique') === true || isIdPattern(this.keyPattern);
    this.refusesDuplicates = this.unique || spec.get('prepareUnique') === true;
    this.#isHashed = isHashed(this.keyPattern);
    this.#paths = this.fields.map((field) => new PathWalker(field.path));
    this.sparse = spec.get('sparse') === true;
    this.hidden = spec.get('hidden') === true;
    this.expireAfterSeconds = spec.get('expireAfterSeconds') as number | undefined;
    this.collation = storedCollation(spec.get('collation'));
    const filter = spec.get('partialFilterExpression') as Doc | undefined;
    this.partial = filter && parseFilter(filter);
    this.wildcardRoot = wildcardRootOf(this.fields);
    const filtered = (this.partial ? operatorsIn(this.partial) : []).map((each) => ('path' in each ? each.path : []));
    const readsAll = this.wildcardRoot?.length === 0 || (this.text && !this.text.inputs);
    const paths = [...this.fields.map(({ path }) => path), ...filtered];
    this.#inputs = readsAll ? undefined : new Set([...paths.map(([top]) => top), ...(this.text?.inputs ?? [])]);
    const environment = { collation: this.collation, variables: new Map() };
    // Every node makes a document's keys for itself, and again to delete them, so no clock may decide them.
    this.#covers = this.partial && compileCondition(this.partial, environment, 'count');
  }

  /** Whether a change at or under a dotted path can change a document's keys. */
  dependsOn(path: string): boolean {
    return this.#inputs?.has(path.split('.', 1)[0]) ?? true;
  }

  /** Throws for a document that the index cannot hold, such as one with parallel arrays or invalid geometry. */
  keysOf(doc: Doc): IndexKeys {
    const prepared = doc.byteLength > UNPREPARED_BYTES_MAX ? this.#prepared.get(doc) : undefined;
    if (prepared instanceof CommandError) throw prepared;
    if (prepared) return prepared;
    const all = this.kind === 'ordered' ? this.#orderedTuples(doc) : runToEnd(this.#tuples(doc, true));
    // Most documents have one key, and are spared the rest.
    if (all.tuples.length !== 1) return runToEnd(this.#distinctKeys(all, false));
    return { keys: [this.#encode(all.tuples[0] as Tuple, false)], arrayFields: all.arrayFields };
  }

  /** Whether `keysOf` could hold the thread for long with this document, unless `prepare` has run first. */
  needsPreparing(doc: Doc): boolean {
    return this.#readsMuchOf(doc) && !this.#prepared.has(doc);
  }

  /** Does the work of `keysOf` ahead of it, in slices, and holds the document to the limits on new keys. */
  *prepare(doc: Doc): Sliced {
    yield;
    try {
      this.#prepared.set(doc, yield* this.#distinctKeys(yield* this.#tuples(doc, true), true));
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.#prepared.set(doc, error);
    }
  }

  /**
   * For a document that is already committed, and so needs no validating. It gives no keys if the index cannot hold the
   * document, which only one that is older than the index can be.
   */
  *storedKeysOf(doc: Doc): Sliced<readonly Key[]> {
    try {
      if (this.kind === 'ordered' && doc.byteLength <= UNPREPARED_BYTES_MAX) return this.keysOf(doc).keys;
      return (yield* this.#distinctKeys(yield* this.#tuples(doc, false), false)).keys;
    } catch (error) {
      if (error instanceof CommandError) return [];
      throw error;
    }
  }

  /** The same, without a pause. */
  keysIfFit(doc: Doc): readonly Key[] {
    return runToEnd(this.storedKeysOf(doc));
  }

  /** For a document that the index holds. Unlike `keysOf`, it takes one that was stored under wider limits. */
  arrayFieldsOf(doc: Doc): number {
    return runToEnd(this.#tuples(doc, false)).arrayFields;
  }

  /** The values from which one of the document's keys was made, for a duplicate key error. */
  keyValue(doc: Doc, key: Key): Doc {
    const { tuples } = runToEnd(this.#tuples(doc, false));
    const tuple = tuples.find((each) => this.#encode(each, false) === key);
    return Doc.of(this.fields.map(({ name }, at) => [name, tuple?.[at] ?? null]));
  }

  #readsMuchOf(doc: Doc): boolean {
    if (doc.byteLength <= UNPREPARED_BYTES_MAX) return false;
    return !this.#inputs || bytesOfFields(doc, this.#inputs) > UNPREPARED_BYTES_MAX;
  }

  /** @param isLimited Not for a stored document, which an earlier release may have taken under wider limits. */
  *#distinctKeys({ tuples, arrayFields }: Tuples, isLimited: boolean): Sliced<IndexKeys> {
    const countMax = this.refusesDuplicates ? UNIQUE_KEYS_MAX : INDEX_KEYS_MAX;
    const keys = new Set<Key>();
    let [length, lengthAtPause] = [0, 0];
    for (const tuple of tuples) {
      const key = this.#encode(tuple, isLimited);
      length += key.length;
      if (length > INDEX_KEY_BYTES_MAX) throw this.#tooLarge(`${INDEX_KEY_BYTES_MAX} bytes`);
      if (keys.add(key).size > countMax && isLimited) throw this.#tooLarge(`${countMax} in number`);
      if (length - lengthAtPause < KEY_BYTES_PER_STEP) continue;
      lengthAtPause = length;
      yield;
    }
    return { keys: [...keys], arrayFields };
  }

  #tooLarge(limit: string): CommandError {
    return new CommandError(17280, `a document's keys in the index ${this.name} exceed ${limit}`);
  }

  *#tuples(doc: Doc, validates: boolean): Sliced<Tuples> {
    if (this.kind === 'ordered') return this.#orderedTuples(doc);
    if (this.#covers && !this.#covers(doc)) return { tuples: [], arrayFields: 0 };
    if (this.text) return yield* textTuples(doc, this.fields, this.text);
    return yield* geoTuples(doc, this.#paths, this.grids as Grids, validates);
  }

  #orderedTuples(doc: Doc): Tuples {
    if (this.#covers && !this.#covers(doc)) return { tuples: [], arrayFields: 0 };
    // A document has many entries even without arrays, so the index is always treated as if it had some.
    if (this.wildcardRoot) return { tuples: leavesOf(doc, this.wildcardRoot), arrayFields: 1 };
    const all = tuplesOf(doc, this.#paths, parallelArrays);
    if (this.#isHashed && all.arrayFields !== 0) {
      throw new CommandError(16766, `the hashed index ${this.name} cannot hold an array`);
    }
    if (!this.sparse) return all;
    return { ...all, tuples: all.tuples.filter((tuple) => tuple.some((value) => value !== undefined)) };
  }

  #encode(tuple: Tuple, isLimited: boolean): Key {
    const { fields, wildcardRoot } = this;
    const collation = isLimited ? this.collation : this.collation?.unlimited;
    if (wildcardRoot) return encodeKey(tuple[0] as string) + encodeKey(tuple[1] ?? null, false, collation);
    let key = '';
    for (let at = 0; at < fields.length; at++) key += encodeKey(tuple[at] ?? null, fields[at]?.descending, collation);
    return key;
  }
}

const parallelArrays = (a: string, b: string) =>
  new CommandError('CannotIndexParallelArrays', `cannot index parallel arrays [${b}] [${a}]`);

export const ID_INDEX = new IndexDefinition(Doc.from({ v: 2, key: Doc.from({ _id: 1 }), name: '_id_' }));

/** Takes what `createIndexes` is given, or the `spec` of an earlier result. */
export const parseIndexSpec = (spec: Doc, collectionCollation: Collation | undefined): IndexDefinition =>
  new IndexDefinition(normalizeSpec(spec, collectionCollation).detach());
