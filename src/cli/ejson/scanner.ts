import { Failure } from '../failure.js';

const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const SPACE = 0x20;
const STAR = 0x2a;
const SLASH = 0x2f;
const ASCII_MAX = 0x7f;

/** How much text a pattern is tried on. Strings, which may be far longer, are not read by patterns. */
export const TOKEN_BYTES_MAX = 64 * 1024;
/** Most tokens fit in this, and decoding a larger window for each would cost more than the rest of the work. */
const SHORT_TOKEN_BYTES_MAX = 64;

/** A place in a text. Lines count from 1, and columns from 0. */
export interface Place {
  readonly line: number;
  readonly column: number;
}

interface Mark {
  readonly at: number;
  readonly line: number;
  readonly lineStart: number;
}

/** Text that is not Extended JSON. */
export class JsonError extends Failure {
  constructor(
    readonly problem: string,
    { line, column }: Place,
  ) {
    super(
      'usage',
      `${problem}, at line ${line}, column ${column + 1}.`,
      `Write Extended JSON, quoted for the shell: '{"total": {"$gt": 100}}'.`,
    );
  }
}

/** Moves through UTF-8 text, past blanks and comments, and knows the line that it is on. */
export class Scanner {
  at = 0;
  line: number;
  /** Negative while the scanner is on a line that began before these bytes. */
  #lineStart: number;
  #mark: Mark;

  constructor(
    readonly bytes: Buffer,
    start: Place = { line: 1, column: 0 },
  ) {
    this.line = start.line;
    this.#lineStart = -start.column;
    this.#mark = this.#here();
  }

  /** Remembers the present place, cheaply enough to be called after every document. */
  mark(): void {
    this.#mark = this.#here();
  }

  /** The place of the last `mark`, or of the start. */
  get marked(): Place {
    return this.#placeOf(this.#mark);
  }

  /** Moves to the next token and returns its first byte, or -1 at the end. */
  peek(): number {
    const { bytes } = this;
    while (this.at < bytes.length) {
      const byte = bytes[this.at] as number;
      if (byte > SLASH && byte <= ASCII_MAX) return byte;
      if (byte === SPACE) this.at++;
      else if (byte === LINE_FEED || byte === CARRIAGE_RETURN) this.#step();
      else if (byte > SPACE && byte < SLASH) return byte;
      else if (!(byte === SLASH ? this.#skipComment() : this.take(/^[^\S\r\n]+/))) return byte;
    }
    return -1;
  }

  /** Takes the next token if it is this byte. */
  skip(byte: number): boolean {
    if (this.peek() !== byte) return false;
    this.at++;
    return true;
  }

  /** Takes what a pattern matches here. The pattern must begin with `^`, and match no line end. */
  take(pattern: RegExp, bytesMax = SHORT_TOKEN_BYTES_MAX): string | undefined {
    const token = pattern.exec(this.bytes.toString('utf8', this.at, this.at + bytesMax))?.[0];
    if (token === undefined) return undefined;
    const length = Buffer.byteLength(token);
    // A token that nearly fills its window may go on beyond it.
    if (length > bytesMax - 4 && bytesMax < TOKEN_BYTES_MAX) return this.take(pattern, TOKEN_BYTES_MAX);
    this.at += length;
    return token;
  }

  expected(what: string): JsonError {
    const [found] = this.bytes.toString('utf8', this.at, this.at + 20).split(/[\r\n]/);
    return this.problem(`Expected ${what} but found ${found ? `\`${found}\`` : 'the end'}`);
  }

  problem(what: string): JsonError {
    return new JsonError(what, this.#placeOf(this.#here()));
  }

  #here(): Mark {
    return { at: this.at, line: this.line, lineStart: this.#lineStart };
  }

  #placeOf({ at, line, lineStart }: Mark): Place {
    const before = this.bytes.toString('utf8', Math.max(0, lineStart), at);
    return { line, column: before.length + Math.max(0, -lineStart) };
  }

  #skipComment(): boolean {
    const { bytes } = this;
    if (bytes[this.at + 1] === SLASH) {
      while (this.at < bytes.length && bytes[this.at] !== LINE_FEED && bytes[this.at] !== CARRIAGE_RETURN) this.at++;
      return true;
    }
    if (bytes[this.at + 1] !== STAR) return false;
    const closing = bytes.indexOf('*/', this.at + 2);
    while (this.at < (closing < 0 ? bytes.length : closing + 2)) this.#step();
    if (closing < 0) throw this.expected('the `*/` that ends a comment');
    return true;
  }

  /** Passes one byte. A line ends with a line feed, a carriage return, or the two together. */
  #step(): void {
    const byte = this.bytes[this.at++];
    if (byte !== LINE_FEED && byte !== CARRIAGE_RETURN) return;
    if (byte === CARRIAGE_RETURN || this.bytes[this.at - 2] !== CARRIAGE_RETURN) this.line++;
    this.#lineStart = this.at;
  }
}

export const codeOf = (character: string): number => character.charCodeAt(0);
