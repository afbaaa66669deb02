import { RE2JS, RE2JSException } from 're2js';
import { REGEX_STEPS_MAX } from '../../base/limits.js';
import { costOf } from './cost.js';
import { parsePattern } from './parse.js';
import { JAVASCRIPT, literalOf, RE2, render } from './render.js';
import { type Group, type Term, termsIn } from './syntax.js';

export interface RegexMatch {
  readonly text: string;
  /** In UTF-16 units. */
  readonly index: number;
  /** One for each group: `undefined` where it took no part. */
  readonly captures: readonly (string | undefined)[];
}

export interface Engine {
  test(text: string): boolean;
  /** The first match that begins at or after `from`. */
  find(text: string, from: number): RegexMatch | undefined;
}

/** The linear engine expands counted repeats, so a larger pattern is slow even to compile. */
const LINEAR_SIZE_MAX = 5000;
/** A step of the linear engine takes about this many of a backtracking one. */
const LINEAR_STEP_COST = 2;

/** V8 cannot be interrupted while it compiles, and overflows its stack on thousands of groups. */
const WEIGHT_MAX = 64_000;

function compiledWeight(term: Term): number {
  if (term.kind === 'set') return term.ranges.length + 250 * term.properties.length;
  return 32;
}

/** A compiled pattern, which knows for each text the engine that is sure to be quick. */
export class Program {
  /** What every matching text begins with. */
  readonly prefix: string = '';
  readonly backtracking: Engine;
  readonly #root: Group;
  readonly #groups: readonly number[];
  readonly #size: number;
  /** Backtracking takes at most `#factor` × n^`#degree` steps on a text of length n. */
  readonly #factor: number;
  readonly #degree: number;
  readonly #hasLineAnchors: boolean;
  /** Compiled on first need. `null` for a pattern that it cannot run. */
  #linear: Engine | null | undefined;

  constructor(pattern: string, flags: string) {
    const { root, groupCount } = parsePattern(pattern, flags);
    const terms = [...termsIn(root)];
    if (terms.reduce((sum, term) => sum + compiledWeight(term), 0) > WEIGHT_MAX) {
      throw new SyntaxError('it is too large');
    }
    this.#root = root;
    this.#groups = Array.from({ length: groupCount }, (_, at) => at + 1);
    this.#hasLineAnchors = terms.some((term) => term.kind === 'anchor' && /^(lastLineEnd|lineStart)$/.test(term.at));
    this.backtracking = this.#compileBacktracking(terms.some((term) => term.kind === 'reference' && term.caseless));

    const { size, ways, degree } = costOf(root);
    const anchored = root.branches.every(([first]) => first?.kind === 'anchor' && first.at === 'start');
    this.#size = size;
    this.#factor = size * ways;
    this.#degree = anchored ? degree : degree + 1;
    if (size > LINEAR_SIZE_MAX || terms.some(needsBacktracking)) this.#linear = null;
    if (anchored && root.branches.length === 1) {
      const literals = root.branches.flat().slice(1).map(literalOf);
      this.prefix = literals.slice(0, [...literals, undefined].indexOf(undefined)).join('');
    }
  }

  /** The engine to use for a text. It depends on nothing but the pattern and the text, and so do its steps. */
  engineFor(text: string): Engine {
    const steps = this.stepsOf(this.backtracking, text);
    const isBest = steps <= REGEX_STEPS_MAX || steps <= this.#linearSteps(text);
    return (isBest ? undefined : this.linearEngine(text)) ?? this.backtracking;
  }

  /** The most steps that the engine can take on the text. */
  stepsOf(engine: Engine, text: string): number {
    if (engine !== this.backtracking) return this.#linearSteps(text);
    return this.#factor * (this.#degree === 1 ? text.length + 1 : (text.length + 1) ** this.#degree);
  }

  linearEngine(text: string): Engine | undefined {
    if (this.#hasLineAnchors && text.endsWith('\n')) return undefined;
    if (this.#linear === undefined) this.#linear = this.#compileLinear();
    return this.#linear ?? undefined;
  }

  /** An engine that was stopped halfway may have left its caches inconsistent. */
  reset(): void {
    if (this.#linear) this.#linear = undefined;
  }

  #linearSteps(text: string): number {
    return text.length * this.#size * LINEAR_STEP_COST;
  }

  #compileBacktracking(caseless: boolean): Engine {
    const source = render(this.#root, JAVASCRIPT);
    const flags = caseless ? 'iu' : 'u';
    const tester = new RegExp(source, flags);
    const finder = new RegExp(source, `${flags}g`);
    return {
      test: (text) => tester.test(text),
      find: (text, from) => {
        finder.lastIndex = from;
        const match = finder.exec(text);
        if (!match) return undefined;
        return { text: match[0], index: match.index, captures: this.#groups.map((at) => match.groups?.[`g${at}`]) };
      },
    };
  }

  #compileLinear(): Engine | null {
    try {
      const compiled = RE2JS.compile(render(this.#root, RE2));
      return {
        test: (text) => compiled.test(text),
        find: (text, from) => {
          const matcher = compiled.matcher(text);
          if (!matcher.find(from)) return undefined;
          const captures = this.#groups.map((at) => matcher.group(at) ?? undefined);
          return { text: matcher.group() as string, index: matcher.start(), captures };
        },
      };
    } catch (error) {
      // It has limits of its own, such as a thousand repeats.
      if (error instanceof RE2JSException) return null;
      throw error;
    }
  }
}

const needsBacktracking = (term: Term): boolean =>
  term.kind === 'reference' || (term.kind === 'group' && typeof term.role === 'string' && term.role !== ':');
