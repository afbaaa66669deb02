import { stripVTControlCharacters } from 'node:util';

/** What a reader copies from one command's output into the next command: the id of an operation or a command, or a cluster time. */
const COPIED = /\b[0-9a-f]{16}\b|\bn\d+:\d+\b|Timestamp\(\d+, \d+\)/g;

/** What differs from one run to the next: dates, times of day, ports, the ids of clusters, sizes, durations and versions. */
const VARYING = [
  COPIED,
  /\d{4}-\d\d-\d\dT[\d:.]+Z/,
  /\d\d:\d\d:\d\d/,
  /(?<=:)\d{5}\b/,
  /\b[0-9A-F]{16}\b/,
  /\b[\d.]+(?:[KMG]i)?B\b/,
  /\b(?:\d+m ?)?\d+m?s\b/,
  /(?<= )\d+\.\d+\.\d+(?= |$)/,
];
const ANY_VARYING = new RegExp(VARYING.map(({ source }) => source).join('|'), 'g');

const generalize = (line) => line.replace(ANY_VARYING, '#').replace(/\s+/g, ' ').trim();
const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/**
 * Looks for the lines that a page shows, in their order, among those that a terminal was sent. Other lines may come
 * between them, as progress does, and `…` stands for any text.
 *
 * @returns The first line that is `missing`, if any, and the `copied` values as pairs of shown and real.
 */
export function compare(shown, sent) {
  const lines = stripVTControlCharacters(sent).split(/[\r\n]+/);
  const copied = [];
  let next = 0;
  for (const line of shown.filter((each) => each.trim())) {
    const pattern = new RegExp(`^${generalize(line).split('…').map(literally).join('.*')}$`);
    const found = lines.findIndex((real, at) => at >= next && pattern.test(generalize(real)));
    if (found < 0) return { missing: line, copied };
    const realValues = lines[found].match(COPIED);
    copied.push(...(line.match(COPIED) ?? []).map((value, at) => [value, realValues[at]]));
    next = found + 1;
  }
  return { missing: undefined, copied };
}
