import { collationTables } from './tables.js';

const FIRST_DECOMPOSABLE = 0xc0;
const FIRST_MARK = 0x300;
const MAY_DECOMPOSE = /[^\0-\xbf]/;
/** Well within what one call can be given. */
const ARGUMENTS_MAX = 8192;

export const combiningClassOf = (character: number): number =>
  character < FIRST_MARK ? 0 : (collationTables().combiningClasses.get(character) ?? 0);

/** Unicode's Normalization Form D. Unlike `String.normalize`, it gives the same result on every release of Node.js. */
export function decompose(text: string): string {
  if (!MAY_DECOMPOSE.test(text)) return text;
  const parts: number[] = [];
  // Marks in a row are put in the order of their classes. Most already are.
  let firstMark = 0;
  let lastClass = 0;
  let isOrdered = true;
  const endMarks = () => {
    if (!isOrdered) orderMarks(parts, firstMark);
    isOrdered = true;
    firstMark = parts.length + 1;
  };
  const add = (part: number) => {
    const partClass = combiningClassOf(part);
    if (partClass === 0) endMarks();
    else if (partClass < lastClass) isOrdered = false;
    lastClass = partClass;
    parts.push(part);
  };
  for (let at = 0; at < text.length; at++) {
    const character = text.codePointAt(at) as number;
    if (character > 0xffff) at++;
    const decomposition = partsOf(character);
    if (decomposition) decomposition.forEach(add);
    else add(character);
  }
  endMarks();

  let result = '';
  for (let at = 0; at < parts.length; at += ARGUMENTS_MAX) {
    result += String.fromCodePoint(...parts.slice(at, at + ARGUMENTS_MAX));
  }
  return result;
}

/** Sorts the end of the list by combining class, and keeps the order within each class. */
function orderMarks(parts: number[], first: number): void {
  const byClass: number[][] = [];
  for (const mark of parts.splice(first)) {
    const markClass = combiningClassOf(mark);
    if (!byClass[markClass]?.push(mark)) byClass[markClass] = [mark];
  }
  for (const marks of Object.values(byClass)) for (const mark of marks) parts.push(mark);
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
