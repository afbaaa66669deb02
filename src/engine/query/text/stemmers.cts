/** The package is large, so it is loaded only once a word has to be stemmed. That must not wait, and so needs `require`. */
const loadStemmers = (): typeof import('snowball-stemmers') => require('snowball-stemmers');

export = loadStemmers;
