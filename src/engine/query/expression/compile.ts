import { Doc, type Field } from '../../base/bson/document.js';
import { PathWalker } from '../../base/bson/path-walker.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError, unsupported } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { withoutMetadata } from '../metadata.js';
import { checkBytes, sizeOf } from './bounds.js';
import { bounded, hasTimeForConstants, tick, tooManyConstants, workOutConstant } from './budget.js';
import { checkFieldName, followPath, parseFieldPath } from './field-path.js';
import { operatorNamed } from './operators/table.js';
import { type Cell, checkVariableName, type Evaluate, type Result, type Scope } from './scope.js';

export { isTruthy } from './coerce.js';

const UNSUPPORTED_VARIABLES = new Set(['USER_ROLES', 'SEARCH_META', 'JS_SCOPE', 'IS_MR']);

/** @param cells Variables that the caller sets before each evaluation, such as `$redact`'s `CURRENT`. */
export function compileExpression(
  spec: Value,
  env: Environment,
  cells: ReadonlyMap<string, Cell> = new Map(),
): Evaluate {
  const evaluate = new Compiler(env, [cells], { count: 0 }).compile(spec);
  // A path or a constant has no loop to count.
  return spec instanceof Doc || isArray(spec) ? bounded(evaluate) : evaluate;
}

/** Evaluates a command's `let`. Each binding sees those before it, and no document. */
export function bindVariables(bindings: Doc, env: Environment): Environment {
  const variables = new Map(env.variables);
  const bound = { ...env, variables };
  for (const [name, spec] of bindings.fields) {
    variables.set(checkVariableName(name), evaluateAlone(spec, bound, 4890500));
  }
  return bound;
}

/** The value of an expression that stands where there is no document. `code` is for one that reads a field. */
export function evaluateAlone(spec: Value, env: Environment, code: number): Result {
  const refusal = () => new CommandError(code, 'this expression runs before any document is read, so it has no fields');
  if (!hasTimeForConstants()) throw tooManyConstants();
  return workOutConstant(new Compiler(env, [], { count: 0 }, refusal).compile(spec));
}

const theRoot: Evaluate = (root) => root;

const constants = new WeakSet<Evaluate>();

/** A constant that is far larger than the expression which makes it would be memory that no pool has counted. */
const KEPT_CONSTANT_BYTES_MIN = 1024;

const isLiteral = (spec: Value): boolean =>
  typeof spec === 'string' ? !spec.startsWith('$') : !(spec instanceof Doc || isArray(spec));

function constantOf(value: Result): Evaluate {
  const evaluate = () => value;
  constants.add(evaluate);
  return evaluate;
}

/** The collector may take the value, and it is then worked out again. */
function keptWhileThereIsRoom(value: Result, evaluate: Evaluate): Evaluate {
  let kept = new WeakRef({ value });
  return (root) => {
    let box = kept.deref();
    if (!box) {
      box = { value: evaluate(root) };
      kept = new WeakRef(box);
    }
    return box.value;
  };
}

class Compiler implements Scope {
  constructor(
    readonly env: Environment,
    /** Those of each enclosing scope, from the outermost. */
    private readonly cells: readonly ReadonlyMap<string, Cell>[],
    /** Counts, across all scopes of one expression, the parts whose value can change. */
    private readonly varying: { count: number },
    private readonly refuseRoot?: () => CommandError,
  ) {}

  bind(cells: Iterable<readonly [string, Cell]>): Scope {
    return new Compiler(this.env, [...this.cells, new Map(cells)], this.varying, this.refuseRoot);
  }

  isConstant(operand: Evaluate): boolean {
    return constants.has(operand);
  }

  markVarying(): void {
    this.varying.count++;
  }

  /** While there is time, what cannot change is worked out now, so that its errors come first, as in MongoDB. */
  compile(spec: Value): Evaluate {
    const before = this.varying.count;
    if (isLiteral(spec) || (isArray(spec) && spec.every(isLiteral))) return constantOf(spec);
    const evaluate = this.#compile(spec);
    if (this.varying.count > before || !hasTimeForConstants()) return evaluate;
    const constant = workOutConstant(evaluate);
    if (sizeOf(constant) > KEPT_CONSTANT_BYTES_MIN + 4 * sizeOf(spec)) {
      return keptWhileThereIsRoom(constant, evaluate);
    }
    return constantOf(constant);
  }

  #compile(spec: Value): Evaluate {
    if (isArray(spec)) {
      const elements = spec.map((element) => this.compile(element));
      return (root) => {
        let bytes = 0;
        return elements.map((element) => {
          const value = element(root) ?? null;
          bytes = checkBytes(bytes + sizeOf(value), 'an array');
          return value;
        });
      };
    }
    if (!(spec instanceof Doc)) return this.#reference(spec as string);
    const [first, second] = spec.fields;
    if (!first?.[0].startsWith('$')) return this.#object(spec);
    if (second) {
      throw new CommandError(15983, `An object representing an expression must have exactly one field: ${first[0]}`);
    }
    return operatorNamed(first[0])(first[1], this, first[0]);
  }

  #object(spec: Doc): Evaluate {
    const names = new Set<string>();
    const members = spec.fields.map(([name, member]) => {
      if (names.has(name)) throw new CommandError(16406, `duplicate field name specified in object literal: ${name}`);
      names.add(checkFieldName(name));
      return { name, evaluate: this.compile(member) };
    });
    return (root) => {
      const fields: Field[] = [];
      let bytes = 0;
      for (const { name, evaluate } of members) {
        const value = evaluate(root);
        bytes = checkBytes(bytes + sizeOf(value), 'an object');
        if (value !== undefined) fields.push([name, value]);
      }
      return Doc.of(fields);
    };
  }

  #reference(text: string): Evaluate {
    if (text === '$') throw new CommandError(16872, "'$' by itself is not a valid FieldPath");
    this.markVarying();
    const dotted = text.startsWith('$$') ? text.slice(2) : `CURRENT.${text.slice(1)}`;
    const start = this.#variable(dotted.split('.', 1)[0] as string);
    const path = new PathWalker(parseFieldPath(dotted).slice(1));
    if (path.names.length === 0) return start === theRoot && this.env.metadata ? withoutMetadata : start;
    return (root) => {
      tick();
      return followPath(start === theRoot ? root : start(root), path);
    };
  }

  #variable(name: string): Evaluate {
    const cell = this.cells.findLast((cells) => cells.has(name))?.get(name);
    if (cell) return () => cell.value;
    if (name === 'ROOT' || name === 'CURRENT') {
      if (this.refuseRoot) throw this.refuseRoot();
      return theRoot;
    }
    const { variables } = this.env;
    if (name === 'REMOVE' || variables.has(name)) return () => variables.get(name);
    if (UNSUPPORTED_VARIABLES.has(name)) throw unsupported(`the variable $$${name}`);
    checkVariableName(name.toLowerCase());
    throw new CommandError(17276, `Use of undefined variable: ${name}`);
  }
}
