import { type Collation, storedCollation } from '../../base/bson/collation.js';
import { compareValues } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { PathWalker } from '../../base/bson/path-walker.js';
import { CommandError } from '../../base/errors.js';
import { INDEX_KEY_BYTES_MAX } from '../../base/limits.js';
import { compileCondition } from '../match/compile.js';
import { type Condition, operatorsIn, type Path } from '../match/condition.js';
import { parseFilter } from '../match/parse.js';
import type { Test } from '../match/traverse.js';
import type { KeyField } from '../sort.js';
import { type Tuple, type Tuples, tuplesOf } from '../tuples.js';
import { isHashed, isIdPattern, normalizeSpec, parseKeyPattern, wildcardRootOf } from './spec.js';
import { leavesOf } from './wildcard.js';

export interface IndexKeys {
  /** Distinct. There are none if a sparse or partial index leaves the document out. */
  readonly keys: readonly Key[];
  /** A bit for each field on whose path the document has an array, from the lowest. */
  readonly arrayFields: number;
}

/** Makes an index's keys. Values have the same key exactly if they are equal under the index's collation. */
export class IndexDefinition {
  readonly name: string;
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
  /** The top-level fields that its keys depend on. `undefined` is all of them. */
  readonly #inputs: ReadonlySet<string | undefined> | undefined;
  readonly #covers: Test | undefined;
  readonly #isHashed: boolean;
  readonly #paths: readonly PathWalker[];

  /** @param spec As `listIndexes` shows it. */
  constructor(readonly spec: Doc) {
    this.name = spec.get('name') as string;
    this.keyPattern = spec.get('key') as Doc;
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
    this.#inputs =
      this.wildcardRoot?.length === 0
        ? undefined
        : new Set([...this.fields.map(({ path }) => path), ...filtered].map(([top]) => top));
    this.#covers = this.partial && compileCondition(this.partial, { collation: this.collation, variables: new Map() });
  }

  /** Whether a change at or under a dotted path can change a document's keys. */
  dependsOn(path: string): boolean {
    return this.#inputs?.has(path.split('.', 1)[0]) ?? true;
  }

  /** Throws `CannotIndexParallelArrays` for a document with two of its fields in different arrays. */
  keysOf(doc: Doc): IndexKeys {
    const { tuples: present, arrayFields } = this.#tuplesOf(doc);
    let length = 0;
    const keys = present.map((tuple) => {
      const key = this.#encode(tuple);
      length += key.length;
      if (length <= INDEX_KEY_BYTES_MAX) return key;
      throw new CommandError(17280, `a document's keys in the index ${this.name} exceed ${INDEX_KEY_BYTES_MAX} bytes`);
    });
    return { keys: keys.length > 1 ? [...new Set(keys)] : keys, arrayFields };
  }

  /** Gives no keys for a document that the index cannot hold. Only one that is older than the index can be such. */
  keysIfFit(doc: Doc): readonly Key[] {
    try {
      return this.keysOf(doc).keys;
    } catch (error) {
      if (error instanceof CommandError) return [];
      throw error;
    }
  }

  /** The values from which one of the document's keys was made, for a duplicate key error. */
  keyValue(doc: Doc, key: Key): Doc {
    const tuple = this.#tuplesOf(doc).tuples.find((each) => this.#encode(each) === key);
    return Doc.of(this.fields.map(({ name }, at) => [name, tuple?.[at] ?? null]));
  }

  #tuplesOf(doc: Doc): Tuples {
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

  #encode(tuple: Tuple): Key {
    const { collation, fields, wildcardRoot } = this;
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

/** What tells indexes apart. Two may share a key pattern if they differ in any of the rest. */
const identityOf = ({ keyPattern, unique, sparse, collation, spec }: IndexDefinition) => [
  keyPattern,
  unique,
  sparse,
  collation?.spec ?? null,
  spec.get('partialFilterExpression') ?? null,
];

/** False if the index is there already. Throws if it clashes with one that is. */
export function isNewIndex(candidate: IndexDefinition, existing: readonly IndexDefinition[]): boolean {
  if (isIdPattern(candidate.keyPattern)) return false;
  const isTwin = (index: IndexDefinition) => compareValues(identityOf(index), identityOf(candidate)) === 0;
  const rival = existing.find((index) => index.name === candidate.name) ?? existing.find(isTwin);
  if (!rival) return true;
  const both = `Requested index: ${formatValue(candidate.spec)}, existing index: ${formatValue(rival.spec)}`;
  if (!isTwin(rival)) {
    throw new CommandError(
      'IndexKeySpecsConflict',
      `An existing index has the same name as the requested index. ${both}`,
    );
  }
  // Frameworks and migration tools tell these cases apart by MongoDB's words.
  const hasSameName = rival.name === candidate.name;
  if (rival.expireAfterSeconds === candidate.expireAfterSeconds && rival.hidden === candidate.hidden) {
    if (hasSameName) return false;
    throw new CommandError('IndexOptionsConflict', `Index already exists with a different name: ${rival.name}`);
  }
  const difference = hasSameName ? 'the same name but different options' : 'a different name and options';
  throw new CommandError('IndexOptionsConflict', `An equivalent index already exists with ${difference}. ${both}`);
}
