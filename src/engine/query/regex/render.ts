import type { Anchor, Term } from './syntax.js';

/** How one engine writes what engines write differently. */
interface Dialect {
  readonly anchors: Readonly<Record<Anchor['at'], string>>;
  codePoint(hex: string): string;
  capture(group: number): string;
}

/** For the `u` flag. Groups are named, because atomic groups add captures of their own. */
export const JAVASCRIPT: Dialect = {
  anchors: {
    start: '^',
    end: '$',
    lastLineEnd: '(?=\\n?$)',
    lineStart: '(?:^|(?<=\\n)(?!$))',
    lineEnd: '(?=\\n|$)',
    boundary: '\\b',
    noBoundary: '\\B',
  },
  codePoint: (hex) => `\\u{${hex}}`,
  capture: (group) => `(?<g${group}>`,
};

/** Its `lastLineEnd` and `lineStart` are PCRE's only in a text that does not end with a newline. */
export const RE2: Dialect = {
  anchors: { ...JAVASCRIPT.anchors, lastLineEnd: '$', lineStart: '(?m:^)', lineEnd: '(?m:$)' },
  codePoint: (hex) => `\\x{${hex}}`,
  capture: () => '(',
};

export function render(root: Term, dialect: Dialect): string {
  let atomicGroups = 0;
  const character = (code: number) => dialect.codePoint(code.toString(16));

  function write(term: Term): string {
    switch (term.kind) {
      case 'set': {
        const ranges = term.ranges.map(([from, to]) => character(from) + (from === to ? '' : `-${character(to)}`));
        if (literalOf(term) !== undefined) return ranges.join('');
        return `[${term.negated ? '^' : ''}${ranges.join('')}${term.properties.join('')}]`;
      }
      case 'anchor':
        return dialect.anchors[term.at];
      case 'reference':
        return `\\k<g${term.group}>`;
      case 'repeat':
        return `(?:${write(term.body)}){${term.min},${term.max === Infinity ? '' : term.max}}${term.lazy ? '?' : ''}`;
      case 'group': {
        const body = term.branches.map((terms) => terms.map(write).join('')).join('|');
        if (typeof term.role === 'number') return `${dialect.capture(term.role)}${body})`;
        if (term.role !== '>') return `(?${term.role}${body})`;
        // A lookahead is never backtracked into, so consuming what it captured is an atomic group.
        const name = `a${atomicGroups++}`;
        return `(?=(?<${name}>${body}))\\k<${name}>`;
      }
    }
  }
  return write(root);
}

/** The one character that a term matches, if it is that simple. */
export function literalOf(term: Term): string | undefined {
  if (term.kind !== 'set' || term.negated || term.properties.length > 0 || term.ranges.length !== 1) return undefined;
  const [from, to] = term.ranges[0] as readonly [number, number];
  return from === to ? String.fromCodePoint(from) : undefined;
}
