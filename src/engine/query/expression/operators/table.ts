import { CommandError, unsupported } from '../../../base/errors.js';
import type { Operator, Operators } from '../scope.js';
import { ARITHMETIC } from './arithmetic.js';
import { ARRAYS } from './arrays.js';
import { CONVERSION } from './conversion.js';
import { DATE_ARITHMETIC } from './date-arithmetic.js';
import { DATES } from './dates.js';
import { LOGIC } from './logic.js';
import { LOOPS } from './loops.js';
import { MATHEMATICS } from './mathematics.js';
import { OBJECTS } from './objects.js';
import { REGEXES } from './regexes.js';
import { ROUNDING } from './rounding.js';
import { SETS } from './sets.js';
import { STRINGS } from './strings.js';
import { SUMMARIES_OF_ARRAYS } from './summaries.js';
import { VALUES } from './values.js';

/** For operators whose cost grows with their operands, and which therefore keep to the expression's time. */
const timed = (family: Operators): Operators =>
  Object.fromEntries(Object.entries(family).map(([name, operator]) => [name, keepingTime(operator)]));

const keepingTime =
  (operator: Operator): Operator =>
  (argument, scope, name) => {
    const evaluate = operator(argument, scope, name);
    const { budget } = scope;
    return (root) => {
      budget.checkTime();
      return evaluate(root);
    };
  };

const OPERATORS = new Map(
  [
    ARITHMETIC,
    timed(ARRAYS),
    CONVERSION,
    DATE_ARITHMETIC,
    DATES,
    LOGIC,
    LOOPS,
    MATHEMATICS,
    timed(OBJECTS),
    timed(REGEXES),
    ROUNDING,
    timed(SETS),
    timed(STRINGS),
    timed(SUMMARIES_OF_ARRAYS),
    VALUES,
  ].flatMap((family) => Object.entries(family)),
);

const UNSUPPORTED = new Set(['$function']);

export const isKnownOperator = (name: string): boolean => OPERATORS.has(name) || UNSUPPORTED.has(name);

export function operatorNamed(name: string): Operator {
  const operator = OPERATORS.get(name);
  if (operator) return operator;
  if (UNSUPPORTED.has(name)) throw unsupported(`the expression ${name}`);
  throw new CommandError('InvalidPipelineOperator', `Unrecognized expression '${name}'`);
}
