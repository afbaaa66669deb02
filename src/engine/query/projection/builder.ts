import { Doc } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { compileExpression } from '../expression/compile.js';
import { checkFieldName } from '../expression/field-path.js';
import { isKnownOperator } from '../expression/operators/table.js';
import { compileReshape, type Reshape } from './reshape.js';
import { addRule, DROP, flagOf, KEEP, type Rule, type Rules } from './tree.js';

const COLLISIONS = { onPath: 31250, onPrefix: 31249 };

/** A projection has codes of its own for what is no expression. */
function checkOperator({ fields }: Doc): void {
  const name = fields[0]?.[0] as string;
  if (fields.length > 1) for (const field of fields) checkFieldName(field[0]);
  if (!isKnownOperator(name) && name !== '$elemMatch') throw new CommandError(31325, `Unknown expression ${name}`);
}

/** Gathers the fields of a `$project` or of a query's projection, and learns whether it includes or excludes. */
export class ProjectionBuilder {
  readonly #env: Environment;
  readonly #rules: Rules = new Map();
  #includes: boolean | undefined;
  #hasMetadata = false;

  constructor(env: Environment) {
    this.#env = env;
  }

  /** A yes, a no or an expression. */
  add(path: readonly string[], spec: Value): void {
    const dotted = path.join('.');
    const flag = flagOf(spec);
    if (flag === undefined) {
      if (spec instanceof Doc && spec.isEmpty) {
        throw new CommandError(51270, `An empty sub-projection is not a valid value. Found one at ${dotted}`);
      }
      if (spec instanceof Doc) checkOperator(spec);
      // Metadata may be added to either kind of projection.
      const isMetadata = spec instanceof Doc && spec.get('$meta') !== undefined;
      if (!isMetadata) this.#settle(true, spec instanceof Doc ? 31252 : 31310, `Cannot compute the field ${dotted}`);
      this.#hasMetadata ||= isMetadata;
      this.addRule(path, { kind: 'compute', evaluate: compileExpression(spec, this.#env) });
      return;
    }
    this.addRule(path, flag ? KEEP : DROP);
    // `_id` may go against the rest.
    if (dotted === '_id') return;
    this.#settle(flag, flag ? 31253 : 31254, `Cannot do ${flag ? 'inclusion' : 'exclusion'} on field ${dotted}`);
  }

  /** A rule that suits either kind of projection. */
  addRule(path: readonly string[], rule: Rule): void {
    addRule(this.#rules, path, rule, COLLISIONS);
  }

  get hasMetadata(): boolean {
    return this.#hasMetadata;
  }

  /** @param includesByDefault Decides when no field has. */
  build(includesByDefault = false): Reshape {
    const id = this.#rules.get('_id');
    const includes = this.#includes ?? (includesByDefault || id === KEEP);
    if (includes && !id) this.#rules.set('_id', KEEP);
    return compileReshape(this.#rules, !includes);
  }

  #settle(includes: boolean, code: number, complaint: string): void {
    this.#includes ??= includes;
    if (this.#includes !== includes) {
      throw new CommandError(code, `${complaint} in ${includes ? 'exclusion' : 'inclusion'} projection`);
    }
  }
}
