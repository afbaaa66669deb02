import { Doc } from '../../engine/base/bson/document.js';
import { isArray, type Value } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import { collectionOf, databaseOf, type Namespace } from '../../engine/base/namespace.js';
import {
  type Action,
  CLUSTER,
  databaseTarget,
  EVERY_DATABASE,
  type Need,
  needs,
} from '../../engine/storage/access/actions.js';
import type { GuardedRequest } from './client.js';
import { writeNeeds } from './privileges.js';

// Privileges are checked before a pipeline is parsed, so nothing here trusts its shape, and a field that is given
// twice cannot hide a collection.

/** First stages that read something other than the documents of their collection. */
const COLLECTION_SOURCES = new Map<string, Action>([
  ['$collStats', 'collStats'],
  ['$indexStats', 'indexStats'],
]);
const CLUSTER_SOURCES = new Map<string, Action>([
  ['$currentOp', 'inprog'],
  ['$listLocalSessions', 'listSessions'],
  ['$listSessions', 'listSessions'],
  ['$shardedDataDistribution', 'shardedDataDistribution'],
]);
const OWN_BY_DEFAULT = new Set(['$currentOp', '$listLocalSessions']);

const fieldsOf = (value: Value | undefined) => (value instanceof Doc ? value.fields : []);
const valuesOf = (value: Value | undefined, ...names: string[]): Value[] =>
  fieldsOf(value).flatMap(([name, inner]) => (names.includes(name) ? [inner] : []));

/** What running a pipeline on `source` needs, with every collection that a stage reads or writes at any depth. */
export function pipelineNeeds(request: GuardedRequest, source: Namespace, pipeline: Value | undefined): Need[] {
  const stages = isArray(pipeline) ? pipeline.flatMap(fieldsOf) : [];
  const [name = '', operand] = stages[0] ?? [];
  return [...sourceNeeds(source, name, operand), ...laterNeeds(request, source, pipeline)];
}

function sourceNeeds(source: Namespace, stage: string, operand: Value | undefined): Need[] {
  if (stage === '$changeStream') {
    const isOnCluster = valuesOf(operand, 'allChangesForCluster').some((flag) => flag !== false);
    return needs(isOnCluster ? EVERY_DATABASE : source, 'changeStream', 'find');
  }
  const onCluster = CLUSTER_SOURCES.get(stage);
  const isAboutOwn =
    OWN_BY_DEFAULT.has(stage) && valuesOf(operand, 'allUsers', 'users').every((flag) => flag === false);
  if (onCluster) return isAboutOwn ? [] : needs(CLUSTER, onCluster);
  if (stage === '$documents' && !collectionOf(source)) return [];
  return needs(source, COLLECTION_SOURCES.get(stage) ?? 'find');
}

function laterNeeds(request: GuardedRequest, source: Namespace, pipeline: Value | undefined): Need[] {
  if (!isArray(pipeline)) return [];
  const database = databaseOf(source);
  return pipeline.flatMap(fieldsOf).flatMap(([stage, operand]) => {
    switch (stage) {
      case '$facet':
        return fieldsOf(operand).flatMap(([, inner]) => laterNeeds(request, source, inner));
      case '$graphLookup':
      case '$lookup':
      case '$unionWith':
        return joinNeeds(request, database, operand);
      case '$out':
        return namespacesOf(database, operand).flatMap((into) => writeNeeds(request, into, 'insert', 'remove'));
      case '$merge':
        return (operand instanceof Doc ? valuesOf(operand, 'into') : [operand])
          .flatMap((into) => namespacesOf(database, into))
          .flatMap((into) => writeNeeds(request, into, 'insert', 'update'));
      default:
        return [];
    }
  });
}

function joinNeeds(request: GuardedRequest, database: string, operand: Value): Need[] {
  const named = (operand instanceof Doc ? valuesOf(operand, 'from', 'coll') : [operand]).flatMap((from) =>
    namespacesOf(database, from),
  );
  const pipelines = valuesOf(operand, 'pipeline');
  const [pipeline] = pipelines;
  if (named.length <= 1 && pipelines.length <= 1) {
    const reading = named.flatMap((namespace) => needs(namespace, 'find'));
    return [...reading, ...pipelineNeeds(request, named[0] ?? databaseTarget(database), pipeline)];
  }
  throw new CommandError('FailedToParse', 'A stage that reads another collection names one, and one pipeline');
}

/** A stage names a collection by a string, or by `{db, coll}`. */
function namespacesOf(database: string, name: Value): Namespace[] {
  if (typeof name === 'string') return [`${database}.${name}`];
  const [databases, collections] = [valuesOf(name, 'db'), valuesOf(name, 'coll')];
  if (databases.length > 1 || collections.length > 1) {
    throw new CommandError('FailedToParse', 'A stage names a collection by one db and one coll');
  }
  return [`${databases[0] ?? database}.${collections[0] ?? ''}`];
}
