import { Doc } from '../../../base/bson/document.js';
import { FieldReader } from '../../../base/bson/fields.js';
import { isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import {
  checkCreatable,
  checkDatabaseName,
  databaseOf,
  isInternalDatabase,
  type Namespace,
  toNamespace,
} from '../../../base/namespace.js';
import { parseFieldPath } from '../../../query/expression/field-path.js';
import { parseStage } from '../../../query/pipeline/stages.js';

export interface Out {
  readonly kind: 'out';
  readonly namespace: Namespace;
}

const WHEN_MATCHED = ['merge', 'replace', 'keepExisting', 'fail'] as const;

export interface Merge {
  readonly kind: 'merge';
  readonly namespace: Namespace;
  readonly on: readonly string[];
  readonly variables: Doc;
  readonly whenMatched: (typeof WHEN_MATCHED)[number] | readonly Doc[];
  readonly whenNotMatched: 'insert' | 'discard' | 'fail';
}

/** Where a pipeline's last stage puts its documents. */
export type Output = Out | Merge;

/** Parts a pipeline that runs on `source` from its final `$out` or `$merge`, if it has one. */
export function splitOutput(
  source: Namespace,
  pipeline: readonly Value[],
): { stages: readonly Value[]; output?: Output } {
  const last = pipeline.at(-1);
  const { name, argument = null } = last === undefined ? {} : parseStage(last);
  if (name !== '$out' && name !== '$merge') return { stages: pipeline };
  const database = databaseOf(source);
  const output: Output =
    name === '$out'
      ? { kind: 'out', namespace: parseTarget(database, argument, name) }
      : parseMerge(database, argument);
  const into = databaseOf(output.namespace);
  if (isInternalDatabase(into) && into !== database) {
    throw new CommandError(name === '$out' ? 31321 : 31320, `${name} cannot write to the internal database ${into}`);
  }
  return { stages: pipeline.slice(0, -1), output };
}

function parseTarget(database: string, target: Value, stage: string): Namespace {
  if (typeof target !== 'string' && !(target instanceof Doc)) {
    throw new CommandError(stage === '$out' ? 16990 : 51178, `${stage} takes the name of a collection, or {db, coll}`);
  }
  const fields = new FieldReader(target instanceof Doc ? target : Doc.from({ coll: target }), stage);
  const [db, coll] = [fields.string('db') ?? database, fields.string('coll') ?? fields.missing('coll')];
  fields.refuse('timeseries');
  fields.finish();
  checkDatabaseName(db);
  const namespace = toNamespace(db, coll);
  checkCreatable(namespace);
  return namespace;
}

function parseMerge(database: string, argument: Value): Merge {
  if (typeof argument !== 'string' && !(argument instanceof Doc)) {
    throw new CommandError(51182, '$merge takes a string or an object');
  }
  const spec = argument instanceof Doc ? argument : Doc.from({ into: argument });
  const fields = new FieldReader(spec, '$merge');
  const namespace = parseTarget(database, fields.value('into') ?? fields.missing('into'), '$merge');
  const on = parseOn(fields.value('on') ?? '_id');
  const variables = fields.document('let');
  const pipeline = isArray(spec.get('whenMatched')) ? fields.documents('whenMatched') : undefined;
  const whenMatched = pipeline ?? fields.choice('whenMatched', WHEN_MATCHED) ?? 'merge';
  const whenNotMatched = fields.choice('whenNotMatched', ['insert', 'discard', 'fail']) ?? 'insert';
  fields.finish();
  if (variables && !pipeline) throw new CommandError(51199, "$merge takes 'let' only with a pipeline in 'whenMatched'");
  if ((variables?.get('new') ?? '$$ROOT') !== '$$ROOT') {
    throw new CommandError(51273, "'let' may bind 'new' only to '$$ROOT'");
  }
  if ((whenMatched === 'fail' || whenMatched === 'keepExisting') && whenNotMatched !== 'insert') {
    throw new CommandError(51181, `whenMatched: '${whenMatched}' goes only with whenNotMatched: 'insert'`);
  }
  return {
    kind: 'merge',
    namespace,
    on,
    variables: (variables ?? Doc.EMPTY).with('new', '$$ROOT'),
    whenMatched,
    whenNotMatched,
  };
}

function parseOn(on: Value): readonly string[] {
  if (typeof on !== 'string' && !isArray(on)) {
    throw new CommandError(51186, "the 'on' of $merge must be a string or an array");
  }
  const paths = isArray(on) ? on : [on];
  if (paths.length === 0) throw new CommandError(51187, "the 'on' of $merge needs at least one field");
  if (!paths.every((path) => typeof path === 'string')) {
    throw new CommandError(51134, "the 'on' of $merge must hold strings");
  }
  if (new Set(paths).size < paths.length) throw new CommandError(31465, "the 'on' of $merge repeats a field");
  paths.forEach(parseFieldPath);
  return paths;
}
