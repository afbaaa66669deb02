import { Doc, type Field } from '../../../base/bson/document.js';
import { isArray, type Value } from '../../../base/bson/value.js';
import type { Environment } from '../../../query/environment.js';
import { compileDocumentStage, type DocumentStage, runTogether, type Stage } from '../../../query/pipeline/stages.js';

// An event's labels are its namespace and its operation. History is filed by them, so whatever a pipeline decides
// from labels alone is decided once for each namespace, and the events that fail are never read.
//
// Connectors often reshape an event before they filter it. Debezium sends:
//
//     {$replaceRoot: {newRoot: {namespace: {$concat: ['$ns.db', '.', '$ns.coll']}, event: '$$ROOT'}}}
//     {$match: {namespace: /shop.orders/i, 'event.operationType': {$in: ['insert', 'update']}}}
//     {$replaceRoot: {newRoot: '$event'}}
//
// So the stages are followed in order, keeping track of where each field of the reshaped document comes from.

const COMPUTED_FROM_LABELS = Symbol('computed from labels');

/** A dotted path in the event, which is empty for the whole of it. Undefined for a value of unknown origin. */
type Origin = string | typeof COMPUTED_FROM_LABELS | undefined;

/** Tells the origin of a dotted path of the document at one point in the pipeline. The empty path is all of it. */
type Shape = (path: string) => Origin;

const THE_EVENT: Shape = (path) => path;

const isLabel = (origin: Origin): boolean =>
  origin === COMPUTED_FROM_LABELS || (origin !== undefined && /^(operationType|ns)(\.|$)/.test(origin));

const joinPaths = (outer: string, inner: string) => (outer && inner ? `${outer}.${inner}` : outer || inner);

/** Their results depend on nothing but their operands. */
const PURE_OPERATORS = new Set(
  '$and $concat $cond $eq $ifNull $in $ne $not $or $regexMatch $toLower $toUpper'.split(' '),
);

/** The path that an expression reads, if it is no more than a reference to one. */
function pathReadBy(expression: Value | undefined): string | undefined {
  if (typeof expression !== 'string' || !expression.startsWith('$')) return undefined;
  if (!expression.startsWith('$$')) return expression.slice(1);
  return /^\$\$(?:ROOT|CURRENT)(?:\.(.+))?$/s.exec(expression)?.slice(1).join('');
}

function readsOnlyLabels(expression: Value, shape: Shape): boolean {
  if (isArray(expression)) return expression.every((element) => readsOnlyLabels(element, shape));
  if (expression instanceof Doc) {
    return expression.fields.every(
      ([name, operand]) =>
        name === '$literal' || ((PURE_OPERATORS.has(name) || !name.startsWith('$')) && readsOnlyLabels(operand, shape)),
    );
  }
  if (typeof expression !== 'string' || !expression.startsWith('$')) return true;
  const path = pathReadBy(expression);
  return path !== undefined && isLabel(shape(path));
}

/** The shape of an expression's value. Undefined if it computes with more than labels. */
function shapeOfValue(expression: Value, shape: Shape): Shape | undefined {
  const read = pathReadBy(expression);
  if (read !== undefined) return (path) => shape(joinPaths(read, path));
  return readsOnlyLabels(expression, shape) ? () => COMPUTED_FROM_LABELS : undefined;
}

/** The shape of a document that has these fields, and whatever `others` gives it. */
function shapeOfFields({ fields }: Doc, shape: Shape, others: Shape): Shape | undefined {
  const members = new Map<string, Shape>();
  for (const [name, expression] of fields) {
    // A nested object in `$addFields` is merged into what is there.
    const isNested = expression instanceof Doc && !expression.fields[0]?.[0].startsWith('$');
    const member = /^\$|\./.test(name) || isNested ? undefined : shapeOfValue(expression, shape);
    if (!member) return undefined;
    members.set(name, member);
  }
  return (path) => {
    const [top = '', ...inner] = path.split('.');
    return path === ''
      ? undefined
      : (members.get(top)?.(inner.join('.')) ?? (members.has(top) ? undefined : others(path)));
  };
}

/** The shape of what a stage makes. Undefined if that cannot be told, or if the stage needs more than labels to run. */
function shapeAfter({ name, argument }: Stage, shape: Shape): Shape | undefined {
  if (name === '$addFields' || name === '$set') return shapeOfFields(argument as Doc, shape, shape);
  if (name !== '$replaceRoot' && name !== '$replaceWith') return undefined;
  const root = name === '$replaceRoot' ? ((argument as Doc).get('newRoot') as Value) : argument;
  if (root instanceof Doc) return shapeOfFields(root, shape, () => undefined);
  const read = pathReadBy(root);
  return read !== undefined && shape(read) === '' ? THE_EVENT : undefined;
}

const isLogical = (name: string) => name === '$and' || name === '$or' || name === '$nor';
const branchesOf = (value: Value) => value as readonly Doc[];

function isOnLabels([name, value]: Field, shape: Shape): boolean {
  if (isLogical(name)) return branchesOf(value).every(({ fields }) => fields.every((each) => isOnLabels(each, shape)));
  return name === '$expr' ? readsOnlyLabels(value, shape) : !name.startsWith('$') && isLabel(shape(name));
}

/** A filter on labels alone, which is passed by every event that passes the given one. */
function labelPartOf(filter: Doc, shape: Shape): Doc {
  return Doc.of(
    filter.fields.flatMap((field): Field[] => {
      const [name, value] = field;
      if (isOnLabels(field, shape)) return [field];
      if (name !== '$and' && name !== '$or') return [];
      return [[name, branchesOf(value).map((branch) => labelPartOf(branch, shape))]];
    }),
  );
}

/** Following more stages than this would cost more for each namespace than it is likely to save. */
const STAGES_MAX = 16;

/** The part of a pipeline that labels decide. */
export class LabelFilter {
  /** The places of the stages that do nothing to an event whose labels have passed. */
  readonly settled = new Set<number>();
  readonly #steps: DocumentStage[] = [];

  /** @param stages They have been checked. */
  constructor(stages: readonly Stage[], environment: Environment) {
    let shape = THE_EVENT;
    /** The stages since the event was last itself, if they have done nothing but reshape it and test its labels. */
    let detour: number[] | undefined = [];
    let reshapings: Stage[] = [];
    const compile = ({ name, argument }: Stage) => compileDocumentStage(name, argument, environment) as DocumentStage;
    for (const [at, stage] of stages.slice(0, STAGES_MAX).entries()) {
      if (stage.name === '$match') {
        const filter = stage.argument as Doc;
        const part = labelPartOf(filter, shape);
        if (!part.isEmpty) this.#steps.push(...[...reshapings, { name: '$match', argument: part }].map(compile));
        if (!part.isEmpty) reshapings = [];
        if (filter.fields.every((field) => isOnLabels(field, shape))) detour?.push(at);
        else detour = undefined;
      } else {
        const next = shapeAfter(stage, shape);
        if (!next) break;
        shape = next;
        reshapings.push(stage);
        detour?.push(at);
      }
      if (shape !== THE_EVENT) continue;
      for (const place of detour ?? []) this.settled.add(place);
      detour = [];
    }
  }

  get passesAll(): boolean {
    return this.#steps.length === 0;
  }

  /** @param labels An event with no fields but `operationType` and `ns`. */
  passes(labels: Doc): boolean {
    return runTogether(this.#steps, labels) !== undefined;
  }
}
