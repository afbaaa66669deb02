import { parseCollation } from '../bson/collation.js';
import { Doc } from '../bson/document.js';
import { FieldReader } from '../bson/fields.js';
import { CommandError } from '../errors.js';
import { PLAIN_ENVIRONMENT } from '../query/environment.js';
import { compileFilter } from '../query/match/compile.js';
import { runPipeline } from '../query/pipeline/run.js';

const IMAGES = 'changeStreamPreAndPostImages';

/** Takes the options that both `create` and `collMod` have, and returns those that were given. */
export function readOptions(command: FieldReader): Doc {
  const images = command.document(IMAGES);
  if (images) {
    const reader = new FieldReader(images, IMAGES);
    reader.flag('enabled') ?? reader.missing('enabled');
    reader.finish();
  }
  const validator = command.document('validator');
  if (validator) compileFilter(validator, PLAIN_ENVIRONMENT);
  const pipeline = command.documents('pipeline');
  if (pipeline) {
    runPipeline('view', pipeline, PLAIN_ENVIRONMENT, { read: async function* () {}, pause: async () => {} });
  }
  return Doc.from({
    validator,
    validationLevel: command.choice('validationLevel', ['off', 'strict', 'moderate']),
    validationAction: command.choice('validationAction', ['error', 'warn']),
    viewOn: command.string('viewOn'),
    pipeline,
    [IMAGES]: images,
  });
}

/** The options of a new collection or view, as `listCollections` will show them. */
export function creationOptions(given: Doc, collation: Doc | undefined): Doc {
  const isView = given.get('viewOn') !== undefined;
  const initial = Doc.from({ collation: parseCollation(collation)?.spec, pipeline: isView ? [] : undefined });
  return applyOptions(initial, given, isView);
}

export function modifiedOptions(options: Doc, given: Doc): Doc {
  const changed = applyOptions(options, given, options.get('viewOn') !== undefined);
  if (given.get('validator') === undefined) return changed;
  return changed
    .with('validationLevel', changed.get('validationLevel') ?? 'strict')
    .with('validationAction', changed.get('validationAction') ?? 'error');
}

function applyOptions(options: Doc, given: Doc, isView: boolean): Doc {
  let result = options;
  for (const [name, value] of given.fields) {
    if ((name === 'viewOn' || name === 'pipeline') !== isView) {
      throw new CommandError('InvalidOptions', `The option ${name} is not for a ${isView ? 'view' : 'collection'}`);
    }
    const isOff =
      value instanceof Doc && (name === IMAGES ? !new FieldReader(value, name).flag('enabled') : value.isEmpty);
    result = result.with(name, isOff ? undefined : value);
  }
  return result;
}
