import { CommandError, unsupported } from '../../engine/base/errors.js';

/** MongoDB's commands for features that Tesela does not have. */
const FEATURES = new Map(
  Object.entries({
    'server-side JavaScript': ['$eval', 'eval'],
    'mapReduce; use aggregate': ['mapReduce', 'mapreduce'],
    'search indexes': ['createSearchIndexes', 'dropSearchIndex', 'listSearchIndexes', 'updateSearchIndex'],
    'the old geospatial commands; use $geoNear or $geoWithin': ['geoNear', 'geoSearch'],
    'field-level encryption': ['cleanupStructuredEncryptionData', 'compactStructuredEncryptionData'],
    'restoring users and roles from a dump; create them with `tesela user add` or createUser': [
      '_mergeAuthzCollections',
    ],
    'changing the default read and write concerns': ['setDefaultRWConcern'],
    'the profiler; slow operations are in the log': ['profile'],
    'capping a collection that exists; create a capped one, and fill it with $merge': [
      'cloneCollectionAsCapped',
      'convertToCapped',
    ],
  }).flatMap(([feature, names]) => names.map((name) => [name, feature] as const)),
);

/** The answer to a command that is not in the table. */
export function refusalOf(name: string): CommandError {
  const feature = FEATURES.get(name);
  return feature ? unsupported(feature) : new CommandError('CommandNotFound', `no such command: '${name}'`);
}
