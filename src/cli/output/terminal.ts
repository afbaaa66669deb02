import { styleText } from 'node:util';

/** Control characters, line separators, and the marks that reorder text on screen. */
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\p{Bidi_Control}]/gu;

/** Text from users, with anything that a terminal would obey spelled as a JSON escape. */
export const printable = (text: string): string =>
  text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** As `printable`, for a message that has lines of its own. */
export const printableLines = (text: string): string =>
  text.replaceAll('\n\t', '\n  ').split('\n').map(printable).join('\n');

export const hasColour = (stream: NodeJS.WriteStream): boolean =>
  stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';

/** Ink clears the screen at each update of a terminal that reports no size. */
export const canRedraw = (stream: NodeJS.WriteStream): boolean =>
  stream.isTTY && process.env.TERM !== 'dumb' && stream.rows > 1;

export const paint = (stream: NodeJS.WriteStream, style: Parameters<typeof styleText>[0], text: string): string =>
  hasColour(stream) ? styleText(style, text, { validateStream: false }) : text;

/** Resolves once everything written so far has left the process, which may then exit. */
export const flush = (stream: NodeJS.WriteStream): Promise<unknown> =>
  new Promise((resolve) => stream.write('', resolve));
