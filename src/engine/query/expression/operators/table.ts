import { CommandError, unsupported } from '../../../base/errors.js';
import { checkTime, tick } from '../budget.js';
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

/** The same operators, each of which first keeps to the expression's time in that way. */
const keepingTime = (keepTime: () => void, families: readonly Operators[]): [string, Operator][] =>
  families
    .flatMap((family) => Object.entries(family))
    .map(([name, operator]) => [
      name,
      (argument, scope) => {
        const evaluate = operator(argument, scope, name);
        return (root) => {
          keepTime();
          return evaluate(root);
        };
      },
    ]);

const OPERATORS = new Map([
  ...keepingTime(tick, [ARITHMETIC, CONVERSION, DATE_ARITHMETIC, DATES, LOGIC, LOOPS, MATHEMATICS, ROUNDING, VALUES]),
  // The cost of these usually grows with their operands.
  ...keepingTime(checkTime, [ARRAYS, OBJECTS, REGEXES, SETS, STRINGS, SUMMARIES_OF_ARRAYS]),
]);

const UNSUPPORTED = new Set(['$function']);

export const isKnownOperator = (name: string): boolean => OPERATORS.has(name) || UNSUPPORTED.has(name);

export function operatorNamed(name: string): Operator {
  const operator = OPERATORS.get(name);
  if (operator) return operator;
  if (UNSUPPORTED.has(name)) throw unsupported(`the expression ${name}`);
  throw new CommandError('InvalidPipelineOperator', `Unrecognized expression '${name}'`);
}
