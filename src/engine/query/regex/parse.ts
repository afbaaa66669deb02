import { unsupported } from '../../base/errors.js';
import { REGEX_DEPTH_MAX } from '../../base/limits.js';
import {
  ANY,
  complement,
  ESCAPE_CLASSES,
  inAnyCase,
  NEWLINE,
  POSIX_CLASSES,
  type Ranges,
  VERTICAL_SPACE,
} from './characters.js';
import { type Anchor, type CharacterSet, type Group, groupOf, setOf, type Term } from './syntax.js';

const REPEAT_COUNT_MAX = 65_535;
/** Each is a pass over all the letters that have cases. */
const CASELESS_RANGES_MAX = 1000;

const ESCAPED_ANCHORS: Record<string, Anchor['at']> = {
  A: 'start',
  z: 'end',
  Z: 'lastLineEnd',
  b: 'boundary',
  B: 'noBoundary',
};
const ESCAPED_CONTROLS: Record<string, number> = { a: 7, b: 8, e: 27, f: 12, n: 10, r: 13, t: 9 };
const LINE_BREAK = groupOf('>', [setOf([[13, 13]]), setOf(NEWLINE)], [setOf(VERTICAL_SPACE)]);

/** Reads PCRE syntax. Throws a `SyntaxError` for a pattern that PCRE refuses too. */
export function parsePattern(pattern: string, flags: string): { root: Group; groupCount: number } {
  const parser = new Parser(pattern, flags);
  const root = parser.root();
  checkReferences(root, new Set());
  return { root, groupCount: parser.groupCount };
}

/** A reference to a group that took no part fails in PCRE but matches in JavaScript, so it must not be possible. */
function checkReferences(term: Term, captured: Set<number>): void {
  if (term.kind === 'reference' && !captured.has(term.group)) {
    throw unsupported('a back reference to an optional group in a regular expression');
  }
  if (term.kind === 'repeat') checkReferences(term.body, term.min === 0 ? new Set(captured) : captured);
  if (term.kind !== 'group') return;
  const isCertain = term.branches.length === 1 && term.role !== '!' && term.role !== '<!';
  for (const branch of term.branches) {
    const inBranch = isCertain ? captured : new Set(captured);
    for (const inner of branch) checkReferences(inner, inBranch);
  }
  if (typeof term.role === 'number') captured.add(term.role);
}

class Parser {
  groupCount = 0;
  readonly #text: string;
  readonly #names = new Map<string, number>();
  #flags: string;
  #at = 0;
  #caselessRanges = 0;
  /** Between `\Q` and `\E`. */
  #quoting = false;

  constructor(text: string, flags: string) {
    this.#text = text;
    this.#flags = flags;
  }

  root(): Group {
    this.#take(/\(\*UTF8?\)/y);
    const root = groupOf(':', ...this.#branches(0));
    if (this.#at < this.#text.length) throw new SyntaxError('unmatched closing parenthesis');
    return root;
  }

  #take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.#at;
    const match = token.exec(this.#text);
    if (match) this.#at = token.lastIndex;
    return match;
  }

  #branches(depth: number): Term[][] {
    if (depth > REGEX_DEPTH_MAX) throw new SyntaxError('parentheses are too deeply nested');
    let terms: Term[] = [];
    const branches = [terms];
    for (this.#skipIgnored(); this.#at < this.#text.length; this.#skipIgnored()) {
      if (!this.#quoting && this.#text[this.#at] === ')') break;
      if (!this.#quoting && this.#take(/\|/y)) {
        terms = [];
        branches.push(terms);
      } else if (this.#quoting || !this.#takeFlags(/\(\?(\^?)([imsxnU]*)(?:-([imsxnU]*))?\)/y)) {
        terms.push(this.#repeated(this.#atom(depth)));
      }
    }
    return branches;
  }

  #skipIgnored(): void {
    const ignored = this.#flags.includes('x') ? /\(\?#[^)]*\)|[\t-\r ]+|#[^\n]*/y : /\(\?#[^)]*\)/y;
    do this.#skipQuotes();
    while (!this.#quoting && this.#take(ignored));
  }

  #skipQuotes(): void {
    while (this.#take(this.#quoting ? /\\E/y : /\\[QE]/y)) this.#quoting = this.#text[this.#at - 1] === 'Q';
  }

  #takeFlags(token: RegExp): boolean {
    const [found, reset, on = '', off = ''] = this.#take(token) ?? [];
    if (found) this.#flags = [...new Set((reset ? '' : this.#flags) + on)].filter((f) => !off.includes(f)).join('');
    return found !== undefined;
  }

  #repeated(body: Term): Term {
    this.#skipIgnored();
    const match = this.#quoting ? null : this.#take(/(?:([*+?])|\{(\d+)(,(\d*))?\})([?+]?)/y);
    if (!match) return body;
    if (body.kind === 'anchor') throw new SyntaxError('quantifier does not follow a repeatable item');
    const [, sign, least, comma, most, manner] = match;
    const min = sign ? Number(sign === '+') : Number(least);
    const max = sign === '?' ? 1 : sign || (comma && !most) ? Infinity : Number(most ?? least);
    if (min > max) throw new SyntaxError('numbers out of order in {} quantifier');
    if (Number(most || least) > REPEAT_COUNT_MAX) throw new SyntaxError('number too big in {} quantifier');
    if (manner === '+') return groupOf('>', [{ kind: 'repeat', body, min, max, lazy: false }]);
    return { kind: 'repeat', body, min, max, lazy: (manner === '?') !== this.#flags.includes('U') };
  }

  #atom(depth: number): Term {
    if (this.#quoting) return this.#literal(this.#codePoint());
    if (this.#take(/[*+?]|\{\d+(,\d*)?\}/y)) throw new SyntaxError('quantifier does not follow a repeatable item');
    const multiline = this.#flags.includes('m');
    switch (this.#take(/[(.^$[\\]/y)?.[0]) {
      case '(':
        return this.#group(depth);
      case '.':
        return setOf(this.#flags.includes('s') ? ANY : complement(NEWLINE));
      case '^':
        return { kind: 'anchor', at: multiline ? 'lineStart' : 'start' };
      case '$':
        return { kind: 'anchor', at: multiline ? 'lineEnd' : 'lastLineEnd' };
      case '[':
        return this.#characterClass();
      case '\\':
        return this.#escapedTerm();
      default:
        return this.#literal(this.#codePoint());
    }
  }

  #codePoint(): number {
    const code = this.#text.codePointAt(this.#at);
    if (code === undefined) throw new SyntaxError('the pattern ends inside an escape or a character class');
    this.#at += code > 0xffff ? 2 : 1;
    return code;
  }

  #range(from: number, to: number): Ranges {
    if (!this.#flags.includes('i')) return [[from, to]];
    if (from < to && ++this.#caselessRanges > CASELESS_RANGES_MAX) throw new SyntaxError('it is too large');
    return inAnyCase(from, to);
  }

  #literal(code: number): CharacterSet {
    return setOf(this.#range(code, code));
  }

  #group(depth: number): Term {
    const reference = this.#take(/\?P=(\w+)\)/y);
    if (reference) return this.#reference(reference[1] as string);
    const outerFlags = this.#flags;
    const group = groupOf(this.#role(), ...this.#branches(depth + 1));
    if (!this.#take(/\)/y)) throw new SyntaxError('missing closing parenthesis');
    this.#flags = outerFlags;
    return group;
  }

  #role(): Group['role'] {
    if (this.#takeFlags(/\?(\^?)([imsxnU]*)(?:-([imsxnU]*))?:/y)) return ':';
    const role = this.#take(/\?(>|<?[=!])/y)?.[1];
    if (role) return role as Group['role'];
    const name = this.#take(/\?(?:P?<[A-Za-z_]\w*>|'[A-Za-z_]\w*')/y)?.[0].replace(/^\?P?.|.$/g, '');
    if (name) {
      if (this.#names.has(name)) throw new SyntaxError('two named subpatterns have the same name');
      this.#names.set(name, ++this.groupCount);
      return this.groupCount;
    }
    const rare = this.#take(/\*[A-Za-z_]+|\?(?:[R(|&CJ]|P>|[+-]?\d)/y);
    if (rare) throw unsupported(`"(${rare[0]}" in a regular expression`);
    return this.#flags.includes('n') ? ':' : ++this.groupCount;
  }

  #reference(target: string): Term {
    const number = Number(target);
    const group = number < 0 ? this.groupCount + 1 + number : number || this.#names.get(target);
    if (!group || group < 0 || group > this.groupCount) throw new SyntaxError('reference to non-existent subpattern');
    return { kind: 'reference', group, caseless: this.#flags.includes('i') };
  }

  #escapedTerm(): Term {
    const anchor = this.#take(/[AzZbB]/y);
    if (anchor) return { kind: 'anchor', at: ESCAPED_ANCHORS[anchor[0]] as Anchor['at'] };
    if (this.#take(/R/y)) return LINE_BREAK;
    if (this.#take(/N(?!\{U)/y)) return setOf(complement(NEWLINE));
    const number = /^[1-9]\d*/.exec(this.#text.slice(this.#at, this.#at + 5))?.[0];
    // A larger number that names no group is a character in octal.
    if (number && Number(number) <= Math.max(9, this.groupCount)) {
      this.#at += number.length;
      return this.#reference(number);
    }
    const named = this.#take(/g(-?\d+)|[gk]\{(-?\w+)\}|k<(\w+)>|k'(\w+)'/y);
    if (named) return this.#reference(named.slice(1).join(''));
    const rare = this.#take(/[GKXC]|g[<']/y);
    if (rare) throw unsupported(`"\\${rare[0]}" in a regular expression`);
    const escaped = this.#escapedCharacters();
    return typeof escaped === 'number' ? this.#literal(escaped) : escaped;
  }

  /** The escapes that mean the same inside a class and outside one. */
  #escapedCharacters(): number | CharacterSet {
    const letter = this.#take(/[dwsvh]/iy)?.[0];
    if (letter) {
      const ranges = ESCAPE_CLASSES.get(letter.toLowerCase()) as Ranges;
      return setOf(ESCAPE_CLASSES.has(letter) ? ranges : complement(ranges));
    }
    const property = this.#take(/([pP])(?:([A-Z])|\{(\^?)([\w&]+)\})/y);
    if (property) {
      const name = property[2] ?? (property[4] as string);
      const sign = (property[1] === 'P') === (property[3] === '^') ? 'p' : 'P';
      const script = name.length > 2 && name !== 'Any' ? 'Script_Extensions=' : '';
      return { ...setOf([]), properties: [`\\${sign}{${script}${name.replace('&', 'C')}}`] };
    }
    const hex = this.#take(/x\{([\da-fA-F]+)\}|N\{U\+([\da-fA-F]+)\}|x(?!\{)([\da-fA-F]{0,2})/y);
    const numeric = hex ?? this.#take(/o\{([0-7]+)\}|([0-7]{1,3})/y);
    if (numeric) {
      const code = Number.parseInt(`0${numeric.slice(1).join('')}`, hex ? 16 : 8);
      if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) throw new SyntaxError('disallowed code point');
      return code;
    }
    if (this.#take(/c(?=[ -~])/y)) return (this.#text[this.#at++] as string).toUpperCase().charCodeAt(0) ^ 0x40;
    const control = this.#take(/[A-Za-z]/y)?.[0];
    if (!control) return this.#codePoint();
    const code = ESCAPED_CONTROLS[control];
    if (code === undefined) throw new SyntaxError(`unrecognized escape \\${control}`);
    return code;
  }

  #characterClass(): CharacterSet {
    if (this.#take(/:\^?[a-z]+:\]/y)) throw new SyntaxError('POSIX named classes are supported only within a class');
    const negated = this.#take(/\^/y) !== null;
    const parts: CharacterSet[] = [];
    // A bracket that comes first is a member.
    do {
      const from = this.#classMember();
      const to = !this.#quoting && this.#take(/-(?!\])/y) ? this.#classMember() : from;
      if (typeof from === 'number' && typeof to === 'number' && from <= to) parts.push(setOf(this.#range(from, to)));
      else if (from === to) parts.push(from as CharacterSet);
      else throw new SyntaxError('invalid range in character class');
    } while (this.#quoting || !this.#take(/\]/y));
    const ranges = [...new Map(parts.flatMap((part) => part.ranges).map((range) => [String(range), range])).values()];
    return { kind: 'set', negated, ranges, properties: parts.flatMap((part) => part.properties) };
  }

  #classMember(): number | CharacterSet {
    this.#skipQuotes();
    const posix = this.#quoting ? null : this.#take(/\[:(\^?)([a-z<>]+):\]/y);
    if (posix) {
      const name = posix[2] as string;
      const ranges = POSIX_CLASSES.get(this.#flags.includes('i') ? name.replace(/lower|upper/, 'alpha') : name);
      if (!ranges) throw new SyntaxError('unknown POSIX class name');
      return setOf(posix[1] ? complement(ranges) : ranges);
    }
    const member = !this.#quoting && this.#take(/\\/y) ? this.#escapedCharacters() : this.#codePoint();
    this.#skipQuotes();
    return member;
  }
}
