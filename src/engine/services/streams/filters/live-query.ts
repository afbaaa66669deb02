import { hash } from 'node:crypto';
import type { Collation } from '../../../base/bson/collation.js';
import { Doc } from '../../../base/bson/document.js';
import { type Binary, isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { databaseOf, isInternalDatabase, type Namespace } from '../../../base/namespace.js';
import type { EvaluationOptions } from '../../../execution/reads/environment.js';
import type { Environment } from '../../../query/environment.js';
import { compileFilter, type Predicate } from '../../../query/match/compile.js';
import { expansionOf, type StoredEvent } from '../../../storage/history/events/event.js';
import type { Versions } from '../../../storage/history/events/versions.js';
import type { Catalog } from '../../../storage/state/catalog.js';
import type { Collection } from '../../../storage/state/collection.js';
import type { Scope } from '../scope.js';

/** What a change does to the set of matching documents. */
export type Transition = 'enter' | 'change' | 'leave';

/** With any of these, a document could begin or cease to match although nobody wrote it. */
const UNSTEADY_OPERATORS = new Set(['$rand', '$sampleRate']);
/** These are answered by an index, and cannot judge one change by itself. */
const SEARCH_OPERATORS = new Set(['$text', '$near', '$nearSphere']);
const UNSTEADY_VARIABLE = /^\$\$(NOW|CLUSTER_TIME)(\.|$)/;

/** The filter of a `live` stream. Like `find`, it compares by the collection's collation unless it is given one. */
export class LiveQuery {
  /** Of all that decides which documents match. Its tokens carry it, so that no other query resumes from them. */
  readonly digest: string;
  /** Whether the command named a collation, which is then in the environment. */
  readonly #hasOwnCollation: boolean;
  readonly #plain: Predicate;
  readonly #collated = new WeakMap<Collation, Predicate>();

  constructor(
    readonly filter: Doc,
    { collation, variables }: EvaluationOptions,
    private readonly environment: Environment,
    private readonly catalog: Catalog,
  ) {
    checkSteady(filter);
    this.digest = hash('sha1', Doc.from({ filter, collation, variables }).toBytes()).slice(0, 8).toUpperCase();
    this.#hasOwnCollation = collation?.isEmpty === false;
    this.#plain = compileFilter(filter, environment);
  }

  environmentFor(collection: Collection | undefined): Environment {
    const collation = this.#hasOwnCollation ? undefined : collection?.collation;
    return collation ? { ...this.environment, collation } : this.environment;
  }

  predicateFor(collection: Collection | undefined): Predicate {
    const collation = this.#hasOwnCollation ? undefined : collection?.collation;
    if (!collation) return this.#plain;
    const predicate = this.#collated.get(collation) ?? compileFilter(this.filter, this.environmentFor(collection));
    this.#collated.set(collation, predicate);
    return predicate;
  }

  /** Whether strings are equal only if their bytes are, in every collection that the stream can meet. */
  comparesBytesIn({ namespace }: Scope): boolean {
    if (this.#hasOwnCollation) return !this.environment.collation;
    const collection = namespace ? this.catalog.get(namespace) : undefined;
    return collection !== undefined && !collection.collation;
  }

  /** Undefined if the document matches neither before the change nor after it. */
  transitionOf(event: StoredEvent, { before, after }: Versions): Transition | undefined {
    const matches = this.predicateFor(this.#collectionOf(event));
    const wasIn = before !== undefined && matches(before);
    if (after !== undefined && matches(after)) return wasIn ? 'change' : 'enter';
    return wasIn ? 'leave' : undefined;
  }

  /** Throws unless all that the stream follows keeps images, without which no change could be judged. */
  checkImagesIn(scope: Scope): void {
    const namespaces = scope.namespace ? [scope.namespace] : this.#namespacesIn(scope);
    const lacking = namespaces.find((namespace) => !this.catalog.keepsImages(namespace));
    if (lacking === undefined) return;
    throw new CommandError(
      'InvalidOptions',
      `A live query needs images, and ${lacking} keeps none. Run \`tesela config set images on\`, or turn on ` +
        'changeStreamPreAndPostImages for that collection.',
    );
  }

  #namespacesIn(scope: Scope): Namespace[] {
    return this.catalog
      .list(scope.name || undefined)
      .filter(({ view, namespace }) => !view && !isInternalDatabase(databaseOf(namespace)))
      .map(({ namespace }) => namespace);
  }

  /** The collection may have been renamed since the event. Its collation never changes. */
  #collectionOf(event: StoredEvent): Collection | undefined {
    return this.catalog.withUuid((expansionOf(event).get('collectionUUID') as Binary).bytes, event.namespace);
  }
}

function checkSteady(value: Value, isExpression = false): void {
  if (isArray(value)) for (const item of value) checkSteady(item, isExpression);
  else if (isExpression && typeof value === 'string' && UNSTEADY_VARIABLE.test(value)) throw unsteady(value);
  else if (value instanceof Doc) {
    for (const [name, inner] of value.fields) {
      if (UNSTEADY_OPERATORS.has(name)) throw unsteady(name);
      if (SEARCH_OPERATORS.has(name)) throw new CommandError('InvalidOptions', `A live query cannot use ${name}`);
      if (name !== '$literal') checkSteady(inner, isExpression || name === '$expr');
    }
  }
}

const unsteady = (name: string): CommandError =>
  new CommandError(
    'InvalidOptions',
    `A live query cannot use ${name}, because documents would enter and leave it without being written`,
  );
