import type { Random } from '../../../src/cli/verify/random.js';
import { maybe, objectOf, several } from './values.js';

const WORDS = `tile tiles Tiled TILING floor floors Floor's the and it's café cafe Cafés naïve run running ran 42 x_y
  azulejo azulejos Los niño niños chevaux cheval l'eau Häuser haus straße İstanbul ILIK ılık книга книги ΟΔΟΣ οδός
  gyűrű gyűrűk 東京 😀`.split(/\s+/);
const SEPARATORS = [' ', ' ', ' ', ' ', ', ', '-', '.', '\n', '\t', '\r', '’', '  ', '«'];
const LANGUAGES = ['english', 'en', 'none', 'spanish', 'fr', 'german', 'turkish', 'russian', 'hungarian'];
const PATHS = ['title', 'body', 'tags', 'part.text'];

const word = (random: Random) => random.pick(WORDS);

const sentence = (random: Random) =>
  word(random) + several(random, 0, 7, () => random.pick(SEPARATORS) + word(random)).join('');

const language = (random: Random) => maybe(random, { language: random.pick(LANGUAGES) }, 0.2);

export const article = (random: Random, _id: number) => ({
  _id,
  shop: random.between(0, 1),
  title: random.chance(0.3) ? word(random) : sentence(random),
  body: random.chance(0.9) ? sentence(random) : random.pick([7, null, { text: sentence(random) }]),
  tags: several(random, 0, 3, () => (random.chance(0.9) ? word(random) : [word(random)])),
  part: several(random, 0, 2, () => ({ text: sentence(random), ...language(random) })),
  ...language(random),
});

export const textIndex = (random: Random) => ({
  key: {
    ...maybe(random, { shop: 1 }, 0.2),
    ...(random.chance(0.3) ? { '$**': 'text' } : objectOf(random, 1, 4, () => [random.pick(PATHS), 'text'])),
  },
  weights: objectOf(random, 0, 2, () => [random.pick(PATHS), random.between(1, 10)]),
  ...maybe(random, { default_language: random.pick(LANGUAGES) }, 0.4),
});

export function textSearch(random: Random, articles) {
  const phrase = () => random.pick(articles).title.slice(0, random.between(2, 14)).toWellFormed();
  const piece = () =>
    (random.chance(0.15) ? '-' : '') +
    (random.chance(0.15) ? `"${phrase()}"` : word(random) + (random.chance(0.03) ? '"' : ''));
  return {
    $search: several(random, 1, 4, () => piece() + (random.chance(0.9) ? ' ' : random.pick(SEPARATORS))).join(''),
    ...maybe(random, { $language: random.pick(LANGUAGES) }, 0.2),
    ...maybe(random, { $caseSensitive: true }, 0.15),
    ...maybe(random, { $diacriticSensitive: true }, 0.15),
  };
}
