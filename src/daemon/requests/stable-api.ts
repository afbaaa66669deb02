import { Doc } from '../../engine/base/bson/document.js';
import type { FieldReader } from '../../engine/base/bson/fields.js';
import { isArray, type Value } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';

// MongoDB's Stable API. A client that sets `apiStrict` asks to be refused whatever version 1 of it does not promise.

const STABLE_COMMANDS = new Set([
  'abortTransaction',
  'aggregate',
  'bulkWrite',
  'collMod',
  'commitTransaction',
  'count',
  'create',
  'createIndexes',
  'delete',
  'drop',
  'dropDatabase',
  'dropIndexes',
  'endSessions',
  'explain',
  'find',
  'findAndModify',
  'findandmodify',
  'getMore',
  'hello',
  'insert',
  'killCursors',
  'listCollections',
  'listDatabases',
  'listIndexes',
  'ping',
  'refreshSessions',
  'saslContinue',
  'saslStart',
  'update',
]);

/** By command, or by stage. */
const UNSTABLE_OPTIONS = new Map([
  ['create', ['autoIndexId', 'indexOptionDefaults', 'storageEngine']],
  ['find', ['awaitData', 'max', 'min', 'noCursorTimeout', 'oplogReplay', 'returnKey', 'showRecordId', 'tailable']],
  ['$changeStream', ['showExpandedEvents']],
  ['$collStats', ['latencyStats', 'queryExecStats', 'storageStats']],
]);

const UNSTABLE_STAGES = new Set(['$currentOp', '$indexStats', '$listLocalSessions', '$listSessions']);

const notStable = (what: string) =>
  new CommandError('APIStrictError', `Provided apiStrict:true, but ${what} is not in API Version 1`);

const fieldsOf = (value: Value | undefined) => (value instanceof Doc ? value.fields : []);
const itemsOf = (value: Value | undefined) => (isArray(value) ? value : []);

/** Takes the fields about the API's version, which any command may have, and holds the command to them. */
export function checkApiVersion(name: string, command: Doc, fields: FieldReader): void {
  const version = fields.string('apiVersion');
  // Version 1 deprecates nothing.
  const [isStrict, deprecationErrors] = [fields.flag('apiStrict'), fields.flag('apiDeprecationErrors')];
  if (version === undefined && (isStrict ?? deprecationErrors) !== undefined) {
    throw new CommandError(4886600, 'Provided apiStrict and/or apiDeprecationErrors without passing apiVersion');
  }
  if (version !== undefined && version !== '1') throw new CommandError('APIVersionError', 'API version must be "1"');
  if (!isStrict) return;
  if (!STABLE_COMMANDS.has(name)) throw notStable(`the command ${name}`);
  checkOptions(name, command);
  checkPipeline(command.get('pipeline'));
  const keys = itemsOf(command.get('indexes')).flatMap((index) =>
    fieldsOf(index instanceof Doc ? index.get('key') : null),
  );
  if (keys.some(([, kind]) => kind === 'text')) throw notStable('creating a text index');
}

function checkOptions(name: string, options: Value): void {
  const unstable = UNSTABLE_OPTIONS.get(name);
  const [option] = (unstable && fieldsOf(options).find(([given]) => unstable.includes(given))) ?? [];
  if (option) throw notStable(`the option ${name}.${option}`);
}

function checkPipeline(pipeline: Value | undefined): void {
  for (const [name, operand] of itemsOf(pipeline).flatMap(fieldsOf)) {
    if (UNSTABLE_STAGES.has(name)) throw notStable(`the stage ${name}`);
    checkOptions(name, operand);
    if (name === '$facet') for (const [, inner] of fieldsOf(operand)) checkPipeline(inner);
    else if ((name === '$lookup' || name === '$unionWith') && operand instanceof Doc)
      checkPipeline(operand.get('pipeline'));
  }
}
