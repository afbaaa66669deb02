import { collationTables } from './tables.js';

const FIRST_DECOMPOSABLE = 0xc0;
const FIRST_MARK = 0x300;
const MAY_DECOMPOSE = /[^\0-\xbf]/;

export const combiningClassOf = (character: number): number =>
  character < FIRST_MARK ? 0 : (collationTables().combiningClasses.get(character) ?? 0);

/** Unicode's Normalization Form D. Unlike `String.normalize`, it gives the same result on every release of Node.js. */
export function decompose(text: string): string {
  if (!MAY_DECOMPOSE.test(text)) return text;
  const marks: number[] = [];
  let result = '';
  const flushMarks = () => {
    if (marks.length > 1) marks.sort((a, b) => combiningClassOf(a) - combiningClassOf(b));
    for (const mark of marks) result += String.fromCodePoint(mark);
    marks.length = 0;
  };
  // Text that needs no change is copied in runs, the next of which starts here.
  let copied = 0;
  for (let at = 0, end = 0; at < text.length; at = end) {
    const character = text.codePointAt(at) as number;
    end = at + (character > 0xffff ? 2 : 1);
    const parts = partsOf(character);
    if (!parts && combiningClassOf(character) === 0) {
      if (marks.length > 0) flushMarks();
      continue;
    }
    result += text.slice(copied, at);
    copied = end;
    for (const part of parts ?? [character]) {
      if (combiningClassOf(part) > 0) marks.push(part);
      else {
        flushMarks();
        result += String.fromCodePoint(part);
      }
    }
  }
  flushMarks();
  return result + text.slice(copied);
}

const FIRST_SYLLABLE = 0xac00;
const LAST_SYLLABLE = 0xd7a3;
const VOWEL_COUNT = 21;
const ENDING_COUNT = 28;

function partsOf(character: number): readonly number[] | undefined {
  if (character < FIRST_DECOMPOSABLE) return undefined;
  if (character < FIRST_SYLLABLE || character > LAST_SYLLABLE) return collationTables().decompositions.get(character);
  // Hangul syllables are numbered by their letters: a consonant, a vowel and perhaps an ending.
  const ending = (character - FIRST_SYLLABLE) % ENDING_COUNT;
  const start = (character - FIRST_SYLLABLE - ending) / ENDING_COUNT;
  const letters = [0x1100 + Math.floor(start / VOWEL_COUNT), 0x1161 + (start % VOWEL_COUNT)];
  return ending > 0 ? [...letters, 0x11a7 + ending] : letters;
}
