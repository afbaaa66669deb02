import { storedCollation } from '../../base/bson/collation.js';
import { Doc } from '../../base/bson/document.js';
import { type Environment, PLAIN_ENVIRONMENT } from '../../query/environment.js';
import { compileCondition, type Predicate } from '../../query/match/compile.js';
import { type Condition, operatorsIn } from '../../query/match/condition.js';
import { parseFilter } from '../../query/match/parse.js';

/** A filter as it travels between nodes. */
export interface PackedFilter {
  readonly filter: Doc;
  readonly collation: Doc | undefined;
  /** Each value inside a document, which is empty if it is missing. */
  readonly variables: readonly (readonly [name: string, holder: Doc])[];
}

interface Compiled {
  readonly matches: Predicate;
  readonly condition: Condition;
}

/** A filter of one byte could read this many bytes of documents in about a millisecond, at the worst. */
const UNTIMED_WORK_MAX = 2 * 1024 * 1024;

/** The operators that take no longer than to read a value. */
const QUICK_OPERATORS = new Set(['$eq', '$lt', '$lte', '$gt', '$gte', '$exists', '$type', '$size', '$mod']);

const isQuick = (condition: Condition): boolean =>
  operatorsIn(condition).every((each) => {
    if (each.op === '$elemMatch') return isQuick(each.condition);
    return each.op === '$in' ? each.regexes.length === 0 : QUICK_OPERATORS.has(each.op);
  });

/** A query's filter, for testing the rows of a scan. It is compiled when that is first needed. */
export class RowFilter {
  static readonly NONE = new RowFilter(Doc.EMPTY, PLAIN_ENVIRONMENT);

  #compiled: Compiled | undefined;
  #untimedBytes: number | undefined;

  constructor(
    readonly source: Doc,
    private readonly environment: Environment,
  ) {}

  static unpack({ filter, collation, variables }: PackedFilter): RowFilter {
    const values = variables.map(([name, holder]) => [name, holder.get('value')] as const);
    return new RowFilter(filter, { collation: storedCollation(collation), variables: new Map(values) });
  }

  get matches(): Predicate {
    return this.compile().matches;
  }

  /** How many bytes of documents it may test between looks at the clock, which costs as much as a simple test. */
  get untimedBytes(): number {
    const bytes = Math.floor(UNTIMED_WORK_MAX / this.source.byteLength);
    this.#untimedBytes ??= bytes > 1024 && !this.environment.collation && isQuick(this.compile().condition) ? bytes : 0;
    return this.#untimedBytes;
  }

  pack(): PackedFilter {
    const { collation, variables } = this.environment;
    return {
      filter: this.source,
      collation: collation?.spec,
      variables: [...variables].map(([name, value]) => [name, Doc.from({ value })]),
    };
  }

  /** Throws if the filter is not valid. */
  compile(): Compiled {
    if (!this.#compiled) {
      const condition = parseFilter(this.source);
      const test = compileCondition(condition, this.environment);
      this.#compiled = { matches: (document) => test(document), condition };
    }
    return this.#compiled;
  }
}
