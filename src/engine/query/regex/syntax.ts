import type { Ranges } from './characters.js';

/** A parsed pattern. Flags are gone: each has been worked into the terms that it bears on. */
export type Term = CharacterSet | Anchor | Group | Repeat | Reference;

export interface CharacterSet {
  readonly kind: 'set';
  readonly ranges: Ranges;
  /** Unicode properties as JavaScript writes them, such as `\p{Lu}`. */
  readonly properties: readonly string[];
  readonly negated: boolean;
}

export interface Anchor {
  readonly kind: 'anchor';
  /** `lastLineEnd` is the end of the text, or just before a newline that ends it. */
  readonly at: 'start' | 'end' | 'lastLineEnd' | 'lineStart' | 'lineEnd' | 'boundary' | 'noBoundary';
}

export interface Group {
  readonly kind: 'group';
  /** The number of a capturing group, or what follows `(?` in any other. */
  readonly role: number | ':' | '>' | '=' | '!' | '<=' | '<!';
  readonly branches: readonly (readonly Term[])[];
}

export interface Repeat {
  readonly kind: 'repeat';
  readonly body: Term;
  readonly min: number;
  readonly max: number;
  readonly lazy: boolean;
}

export interface Reference {
  readonly kind: 'reference';
  readonly group: number;
  readonly caseless: boolean;
}

export const setOf = (ranges: Ranges): CharacterSet => ({ kind: 'set', ranges, properties: [], negated: false });

export const groupOf = (role: Group['role'], ...branches: Term[][]): Group => ({ kind: 'group', role, branches });

export function* termsIn(term: Term): Generator<Term> {
  yield term;
  if (term.kind === 'repeat') yield* termsIn(term.body);
  if (term.kind === 'group') for (const inner of term.branches.flat()) yield* termsIn(inner);
}
