import { Type } from '../../engine/base/bson/value.js';
import { DOCUMENT_BYTES_MAX, DOCUMENT_DEPTH_MAX } from '../../engine/base/limits.js';
import { codeOf, JsonError, type Place, Scanner, TOKEN_BYTES_MAX } from '../ejson/scanner.js';
import { Transcoder } from '../ejson/transcoder.js';
import { TEXT_FILE_BYTES_MAX } from '../input/text-file.js';
import { formatSize } from '../units.js';

const [OPEN_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = [codeOf('{'), codeOf('['), codeOf(']')];
const [COMMA, SEMICOLON] = [codeOf(','), codeOf(';')];

/** Up to this much of an unfinished document is read again at every chunk, and more only once it has doubled. */
const EAGER_BYTES_MAX = 256 * 1024;

/** The levels that Extended JSON adds to a value, at most. */
const WRAPPER_DEPTH_MAX = 3;

export interface NumberedDocument {
  readonly bytes: Buffer;
  /** The line on which it begins. */
  readonly line: number;
}

/** Input that cannot be stored, at a line that is known. */
export class BadLine extends Error {
  constructor(
    readonly line: number,
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }
}

/**
 * Finds the documents in text that arrives in chunks: one to a line, several lines each, or the items of an array.
 *
 * A chunk may end anywhere. The document that it cuts is read again from its start when more has come.
 */
export class DocumentReader {
  readonly #transcoder = new Transcoder(DOCUMENT_DEPTH_MAX + WRAPPER_DEPTH_MAX);
  /** The text after the last whole document, and where it begins. */
  #unread: Buffer[] = [];
  #unreadBytes = 0;
  #place: Place = { line: 1, column: 0 };
  #isInArray = false;
  #bytesAwaited = 0;

  constructor(private readonly found: (document: NumberedDocument) => void) {}

  /** Reports each document that this chunk completes, and throws `BadLine` at the first that is bad. */
  push(chunk: Buffer): void {
    this.#unread.push(chunk);
    this.#unreadBytes += chunk.length;
    if (this.#unreadBytes >= this.#bytesAwaited) this.#read(false);
  }

  end(): void {
    this.#read(true);
  }

  #read(isLast: boolean): void {
    const scanner = new Scanner(Buffer.concat(this.#unread), this.#place);
    const { bytes } = scanner;
    let isInArray = this.#isInArray;
    let doneAt = 0;
    let documentLine: number | undefined;
    try {
      for (let byte = scanner.peek(); byte >= 0; byte = scanner.peek()) {
        if (byte === OPEN_BRACE) {
          documentLine = scanner.line;
          this.found(this.#document(scanner));
          doneAt = scanner.at;
          documentLine = undefined;
          this.#isInArray = isInArray;
          scanner.mark();
        } else if (byte === (isInArray ? CLOSE_BRACKET : OPEN_BRACKET)) {
          isInArray = !isInArray;
          scanner.at++;
        } else if (byte === COMMA || byte === SEMICOLON) scanner.at++;
        else throw isWide(bytes) ? scanner.problem('The text is not UTF-8') : scanner.expected('a document');
      }
      if (isLast && isInArray) throw scanner.expected('the "]" that ends the array');
    } catch (error) {
      if (!(error instanceof JsonError)) throw error;
      if (isLast || !mayBeCutShort(scanner)) throw badLine(documentLine ?? scanner.line, error);
    }
    this.#keep(bytes.subarray(doneAt), scanner.marked, documentLine ?? scanner.line);
  }

  #document(scanner: Scanner): NumberedDocument {
    const { line } = scanner;
    const { type, bytes } = this.#transcoder.value(scanner);
    if (type !== Type.object)
      throw new BadLine(line, 'This is the Extended JSON of a single value, and not of a document.');
    if (bytes.length <= DOCUMENT_BYTES_MAX) return { bytes, line };
    throw new BadLine(line, `The document is larger than ${formatSize(DOCUMENT_BYTES_MAX)}.`);
  }

  #keep(unread: Buffer, place: Place, line: number): void {
    if (unread.length >= TEXT_FILE_BYTES_MAX) {
      throw new BadLine(line, `No document ends within ${formatSize(TEXT_FILE_BYTES_MAX)} of here.`);
    }
    this.#unread = [unread];
    this.#unreadBytes = unread.length;
    this.#place = place;
    this.#bytesAwaited = unread.length > EAGER_BYTES_MAX ? Math.min(2 * unread.length, TEXT_FILE_BYTES_MAX) : 0;
  }
}

/** No token spans lines, so one that is followed by a line end, or by more than the longest token, is really bad. */
function mayBeCutShort({ bytes, at }: Scanner): boolean {
  return bytes.length - at < TOKEN_BYTES_MAX && !bytes.includes('\n', at);
}

/** Whether this is UTF-16 or UTF-32, which PowerShell and some editors write. */
const isWide = (bytes: Buffer): boolean => bytes.subarray(0, 4).includes(0);

function badLine(line: number, { message, problem }: JsonError): BadLine {
  return new BadLine(line, message, problem.includes('UTF-8') ? 'Save it again with the UTF-8 encoding.' : undefined);
}
