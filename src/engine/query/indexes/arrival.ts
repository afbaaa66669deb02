import { Doc } from '../../base/bson/document.js';
import type { Span } from '../../base/bson/key.js';
import { IndexDefinition } from './definition.js';

// A capped collection keeps the order of insertion in entries of two kinds, which are a stored format:
//
//     'a', the commit's time and the place in it as numbers     leads to the document's key
//     'd', the document's key                                   leads to its entry of the first kind

export const BY_ARRIVAL = 'a';
export const BY_DOCUMENT = 'd';

export const EVERY_ARRIVAL: Span = { from: BY_ARRIVAL, to: 'b' };

/** Stands for that order where an index is expected. Its keys do not come from documents. */
export const ARRIVAL_INDEX = new IndexDefinition(Doc.from({ key: Doc.from({ arrival: 1 }), name: '' }));
