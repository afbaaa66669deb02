// The values of an event's `operationType`.

export const DOCUMENT_OPERATIONS: ReadonlySet<string> = new Set(['insert', 'update', 'replace', 'delete']);
const ENDING_OPERATIONS = ['drop', 'rename', 'dropDatabase', 'invalidate'];
/** Only an expanded stream has these. */
export const EXPANDED_OPERATIONS = ['create', 'createIndexes', 'dropIndexes', 'modify', 'shardCollection'];
export const OPERATIONS = [...DOCUMENT_OPERATIONS, ...ENDING_OPERATIONS, ...EXPANDED_OPERATIONS];
