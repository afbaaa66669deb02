import { Doc } from '../../../base/bson/document.js';
import {
  add,
  divide,
  isNumeric,
  multiply,
  type Numeric,
  subtract,
  toNumber,
  wholeNumber,
} from '../../../base/bson/numbers.js';
import { DateTime, Double, integer, isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { ITEMS_PER_STEP } from '../../../base/structures/sliced.js';
import type { Environment } from '../../environment.js';
import type { Accumulator } from '../../expression/accumulators.js';
import { isNullish } from '../../expression/coerce.js';
import { compileExpression, evaluateAlone } from '../../expression/compile.js';
import { getNested } from '../../expression/field-path.js';
import { readNamed } from '../../expression/operands.js';
import type { Evaluate, Result } from '../../expression/scope.js';
import { DAY_MS } from '../../expression/time/zone.js';
import type { KeyField, Sort } from '../../sort.js';
import { compileGroupField, isAccumulator } from '../grouping/group-fields.js';
import { compileWindow, mapInSteps, unitNamed, unparsable, type Window } from './bounds.js';

/** The result for each document of a sorted partition, in turn. Between them, `undefined` marks where it may be paused. */
export type WindowFunction = (partition: readonly Doc[]) => Generator<Value | undefined, void>;

export interface WindowContext {
  readonly env: Environment;
  readonly order: readonly KeyField[];
  readonly sort: Sort;
}

interface Call extends WindowContext {
  readonly name: string;
  readonly argument: Value;
  readonly window: Value | undefined;
}

/** Those whose result is one small value, whatever the order of their inputs. */
const UNORDERED = /^\$(avg|count|max|min|sum|stdDev.*)$/;

function* resultsFromEnd(inputs: readonly Result[], accumulator: Accumulator): Generator<undefined, Value[]> {
  const empty = accumulator.result();
  const results = yield* mapInSteps(inputs.toReversed(), (input) => {
    accumulator.add(input);
    return accumulator.result();
  });
  return [empty, ...results].reverse();
}

/** A window that grows at one end only takes in what is new. One that slides is accumulated afresh. */
const accumulating = (
  read: Evaluate,
  create: () => Accumulator,
  window: Window,
  isUnordered: boolean,
): WindowFunction =>
  function* (partition) {
    const inputs = yield* mapInSteps(partition, read);
    const boundsAt = yield* window(partition);
    const [first, last] = [boundsAt(0), boundsAt(inputs.length - 1)];
    const tails =
      isUnordered && first[1] === inputs.length && last[0] > 0 ? yield* resultsFromEnd(inputs, create()) : undefined;
    if (tails) {
      for (const at of inputs.keys()) yield tails[boundsAt(at)[0]] as Value;
      return;
    }
    let state: { accumulator: Accumulator; from: number; to: number; result?: Value } | undefined;
    for (const at of inputs.keys()) {
      const [from, to] = boundsAt(at);
      if (state?.from !== from) state = { accumulator: create(), from, to: from };
      if (state.result === undefined || state.to < to) {
        for (; state.to < to; state.to++) {
          state.accumulator.add(inputs[state.to]);
          if ((state.to + 1) % ITEMS_PER_STEP === 0) yield;
        }
        const result = state.accumulator.result();
        state.result = isArray(result) ? [...result] : result;
      }
      yield state.result;
    }
  };

function onlySortField({ name, order: [field, another] }: Call, code: number): KeyField {
  if (field && !another) return field;
  throw new CommandError(code, `${name} needs a sortBy of one field`);
}

/** @param rankOf From a document's place, that of the first one tied with it, and how many distinct keys there have been. */
const ranking =
  (rankOf: (at: number, firstTied: number, distinct: number) => number) =>
  (call: Call): WindowFunction => {
    const { name, argument, window, sort } = call;
    if (window !== undefined) throw new CommandError(5371601, `${name} takes no window`);
    if (!(argument instanceof Doc && argument.isEmpty)) throw new CommandError(5371603, `${name} takes only {}`);
    onlySortField(call, 5371602);
    return function* (partition) {
      const keys = yield* mapInSteps(partition, sort.keyOf);
      let [firstTied, distinct] = [0, 1];
      for (const [at, key] of keys.entries()) {
        if (sort.compare(key, keys[firstTied] ?? key) !== 0) [firstTied, distinct] = [at, distinct + 1];
        yield integer(rankOf(at, firstTied, distinct));
      }
    };
  };

const windowless =
  (compile: (call: Call) => WindowFunction) =>
  (call: Call): WindowFunction => {
    if (call.window !== undefined) throw unparsable(`${call.name} takes no window`);
    return compile(call);
  };

const PARSE_FAILURES = { notObject: 'FailedToParse', unknown: 'FailedToParse' } as const;

function shift({ name, argument, env, order }: Call): WindowFunction {
  const spec = readNamed(argument, name, { ...PARSE_FAILURES, required: { output: 9, by: 9 }, optional: ['default'] });
  const by = wholeNumber(spec.by);
  if (by === undefined || order.length === 0) throw unparsable("$shift needs a whole number in 'by', and a sortBy");
  const [output, fallback] = [compileExpression(spec.output, env), evaluateAlone(spec.default ?? null, env, 9)];
  return function* (partition) {
    for (const at of partition.keys()) {
      const other = partition[at + by];
      const value = other && output(other);
      yield value === undefined ? (fallback ?? null) : value;
    }
  };
}

function lastObservation({ argument, env }: Call): WindowFunction {
  const read = compileExpression(argument, env);
  return function* (partition) {
    let last: Value = null;
    for (const value of yield* mapInSteps(partition, read)) {
      if (!isNullish(value)) last = value as Value;
      yield last;
    }
  };
}

function movingAverage({ name, argument, env, order }: Call): WindowFunction {
  const { input, N, alpha } = readNamed(argument, name, {
    ...PARSE_FAILURES,
    required: { input: 9 },
    optional: ['N', 'alpha'],
  });
  const weight =
    alpha === undefined ? 2 / ((wholeNumber(N) ?? 0) + 1) : isNumeric(alpha) && N === undefined ? toNumber(alpha) : 0;
  if (!(weight > 0 && weight <= 1) || order.length === 0) {
    throw unparsable("$expMovingAvg needs a sortBy, and either a whole 'N' above 0 or an 'alpha' between 0 and 1");
  }
  const read = compileExpression(input, env);
  return function* (partition) {
    let average: Numeric | undefined;
    for (const value of yield* mapInSteps(partition, read)) {
      if (isNumeric(value)) {
        const change = multiply(subtract(value, average ?? value), new Double(weight));
        average = add(average ?? value, change);
      }
      yield average ?? null;
    }
  };
}

const asNumber = (x: Result): Numeric | undefined => (x instanceof DateTime ? x.millis : isNumeric(x) ? x : undefined);

function linearFill(call: Call): WindowFunction {
  const { path } = onlySortField(call, 605001);
  const read = compileExpression(call.argument, call.env);
  return function* (partition) {
    const points = yield* mapInSteps(partition, (doc) => ({
      x: asNumber(getNested(doc, path)) as Numeric,
      y: read(doc),
    }));
    if (points.some(({ x, y }) => x === undefined || !(isNullish(y) || isNumeric(y)))) {
      throw new CommandError('TypeMismatch', '$linearFill needs numbers or nulls, sorted by numbers or dates');
    }
    if (points.some(({ x }, at) => at > 0 && toNumber(subtract(x, points[at - 1]?.x ?? x)) === 0)) {
      throw new CommandError(6050106, '$linearFill cannot have a value of the sortBy field twice in a partition');
    }
    const known = points.filter((point): point is Point => isNumeric(point.y));
    let passed = 0;
    for (const { x, y } of points) {
      const [left, right] = [known[passed - 1], known[passed]];
      if (isNumeric(y)) passed++;
      if (isNumeric(y) || !left || !right) yield isNumeric(y) ? y : null;
      else yield add(left.y, multiply(slope(left, right), subtract(x, left.x)));
    }
  };
}

interface Point {
  readonly x: Numeric;
  readonly y: Numeric;
}

const slope = (left: Point, right: Point): Numeric => divide(subtract(right.y, left.y), subtract(right.x, left.x));

/** A function of the curve that an input draws over the field of the sort, where dates count in a unit. */
const ofCurve =
  (measure: (points: readonly Point[], from: number, to: number, unitMs: number) => Value) =>
  (call: Call): WindowFunction => {
    const { name, argument, env, order } = call;
    const spec = readNamed(argument, name, { ...PARSE_FAILURES, required: { input: 9 }, optional: ['unit'] });
    const unit = spec.unit === undefined ? undefined : unitNamed(spec.unit);
    if (unit?.counts === 'months') throw new CommandError(5490710, `the unit of ${name} must be a week or less`);
    if (name === '$derivative' && call.window === undefined) throw unparsable('$derivative needs a window');
    const unitMs = unit ? unit.size * (unit.counts === 'days' ? DAY_MS : 1) : 1;
    const [{ path }, read, window] = [
      onlySortField(call, 9),
      compileExpression(spec.input, env),
      compileWindow(call.window, order),
    ];
    const pointOf = (doc: Doc): Point => {
      const [x, y] = [getNested(doc, path), asNumber(read(doc))];
      if (y !== undefined && (unit ? x instanceof DateTime : isNumeric(x))) return { x: asNumber(x) as Numeric, y };
      throw new CommandError(
        'TypeMismatch',
        `${name} needs numbers, sorted by ${unit ? 'dates' : 'numbers, or by dates with a unit'}`,
      );
    };
    return function* (partition) {
      const [points, boundsAt] = [yield* mapInSteps(partition, pointOf), yield* window(partition)];
      for (const at of points.keys()) yield measure(points, ...boundsAt(at), unitMs);
    };
  };

const derivative = ofCurve((points, from, to, unitMs) => {
  const [first, last] = [points[from], points[to - 1]];
  if (!first || !last || from >= to || toNumber(subtract(last.x, first.x)) === 0) return null;
  return divide(subtract(last.y, first.y), divide(subtract(last.x, first.x), unitMs));
});

const integral = ofCurve((points, from, to, unitMs) => {
  if (from >= to) return null;
  let area: Numeric = 0;
  for (let at = from + 1; at < to; at++) {
    const [left, right] = [points[at - 1] as Point, points[at] as Point];
    area = add(area, divide(multiply(add(left.y, right.y), subtract(right.x, left.x)), 2));
  }
  return unitMs === 1 ? area : divide(area, unitMs);
});

/** Welford's method, for pairs. A sample has one degree of freedom less than a population. */
const covariance =
  (freedomLost: number) =>
  ({ argument, env, window, order }: Call): WindowFunction => {
    function create(): Accumulator {
      let [count, meanX, meanY, products] = [0, 0, 0, 0];
      return {
        add(pair) {
          const [x, y] = isArray(pair) && pair.length === 2 ? pair : [];
          if (!isNumeric(x) || !isNumeric(y)) return 0;
          const deltaX = toNumber(x) - meanX;
          meanX += deltaX / ++count;
          meanY += (toNumber(y) - meanY) / count;
          products += deltaX * (toNumber(y) - meanY);
          return 0;
        },
        result: () => (count > freedomLost ? new Double(products / (count - freedomLost)) : null),
      };
    }
    return accumulating(compileExpression(argument, env), create, compileWindow(window, order), true);
  };

const FUNCTIONS = new Map<string, (call: Call) => WindowFunction>([
  ['$covariancePop', covariance(0)],
  ['$covarianceSamp', covariance(1)],
  ['$denseRank', ranking((_at, _firstTied, distinct) => distinct)],
  ['$derivative', derivative],
  ['$documentNumber', ranking((at) => at + 1)],
  ['$expMovingAvg', windowless(movingAverage)],
  ['$integral', integral],
  ['$linearFill', windowless(linearFill)],
  ['$locf', windowless(lastObservation)],
  ['$rank', ranking((_at, firstTied) => firstTied + 1)],
  ['$shift', windowless(shift)],
]);

/** One field of the `output` of `$setWindowFields`. */
export function compileWindowFunction(spec: Value, context: WindowContext): WindowFunction {
  const [first, second] = spec instanceof Doc ? spec.with('window', undefined).fields : [];
  if (!first || second) {
    throw unparsable("Each field of 'output' must hold one window function, and perhaps a 'window'");
  }
  const [name, argument] = first;
  const window = (spec as Doc).get('window');
  const compile = FUNCTIONS.get(name);
  if (compile) return compile({ ...context, name, argument, window });
  if (!isAccumulator(name) || name === '$mergeObjects') throw unparsable(`Unrecognized window function, ${name}`);
  const { read, create } = compileGroupField('output', Doc.of([first]), context.env);
  return accumulating(read, () => create(null), compileWindow(window, context.order), UNORDERED.test(name));
}
