import { parseCollation } from '../../base/bson/collation.js';
import { compareValues } from '../../base/bson/compare.js';
import { Doc, type Fields } from '../../base/bson/document.js';
import { FieldReader } from '../../base/bson/fields.js';
import { wholeNumber } from '../../base/bson/numbers.js';
import { integer } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { CHECKING_ENVIRONMENT } from '../../query/environment.js';
import { ID_INDEX } from '../../query/indexes/definition.js';
import { compileFilter } from '../../query/match/compile.js';
import { IMAGES_OPTION, PAUSE_DELETES } from '../../storage/state/collection.js';
import { checkViewPipeline } from './views.js';

/** What MongoDB shows for a `max` that bounds nothing. */
const UNBOUNDED_DOCUMENTS = 2 ** 31 - 1;

const invalid = (problem: string) => new CommandError('InvalidOptions', problem);

/** Takes the options that both `create` and `collMod` have, and returns those that were given. */
function readSharedOptions(command: FieldReader): Fields {
  const images = command.document(IMAGES_OPTION);
  if (images) {
    const reader = new FieldReader(images, IMAGES_OPTION);
    reader.flag('enabled') ?? reader.missing('enabled');
    reader.finish();
  }
  const validator = command.document('validator');
  if (validator) compileFilter(validator, CHECKING_ENVIRONMENT);
  const pipeline = command.documents('pipeline');
  if (pipeline) checkViewPipeline(pipeline);
  return {
    validator,
    validationLevel: command.choice('validationLevel', ['off', 'strict', 'moderate']),
    validationAction: command.choice('validationAction', ['error', 'warn']),
    viewOn: command.string('viewOn'),
    pipeline,
    [IMAGES_OPTION]: images,
  };
}

function readCapBounds(command: FieldReader, sizeName: string, maxName: string) {
  const [size, max] = [command.count(sizeName), command.value(maxName)];
  if (size === 0) throw new CommandError('BadValue', `'${sizeName}' must be at least 1`);
  const documents = max === undefined ? undefined : wholeNumber(max);
  if (max !== undefined && (documents === undefined || documents > UNBOUNDED_DOCUMENTS)) {
    throw new CommandError('BadValue', `'${maxName}' must be a whole number below 2^31`);
  }
  return {
    size: size && integer(size),
    max: documents !== undefined && documents <= 0 ? UNBOUNDED_DOCUMENTS : documents,
  };
}

/** Every collection is kept in the order of its `_id`s, so this changes only what is listed. */
function readClusteredIndex(spec: Doc): Doc {
  const fields = new FieldReader(spec, 'create.clusteredIndex');
  const key = fields.document('key') ?? fields.missing('key');
  const unique = fields.flag('unique') ?? fields.missing('unique');
  const name = fields.string('name') ?? ID_INDEX.name;
  fields.accept('v');
  fields.finish();
  if (!unique) throw new CommandError(5979700, 'clusteredIndex needs unique: true');
  if (compareValues(key, ID_INDEX.keyPattern) !== 0) {
    throw new CommandError('InvalidIndexSpecificationOption', 'clusteredIndex needs the key {_id: 1}');
  }
  return Doc.from({ v: 2, key, name, unique });
}

/** The options of a new collection or view, as `listCollections` will show them. */
export function readCreationOptions(command: FieldReader): Doc {
  const capped = command.flag('capped') || undefined;
  const { size, max } = readCapBounds(command, 'size', 'max');
  const clustered = command.document('clusteredIndex');
  if (capped && !size) throw invalid("the 'size' field is required when 'capped' is true");
  if (!capped && (size ?? max)) throw invalid("the 'size' and 'max' fields need 'capped' to be true");
  if (capped && clustered) throw invalid('a clustered collection cannot be capped');
  const shared = readSharedOptions(command);
  const isView = shared.viewOn !== undefined;
  const initial = Doc.from({
    collation: parseCollation(command.document('collation'))?.spec,
    pipeline: isView ? [] : undefined,
  });
  const given = Doc.from({ capped, size, max, clusteredIndex: clustered && readClusteredIndex(clustered), ...shared });
  return applyOptions(initial, given, isView);
}

/** The options that a `collMod` was given, by the names that it has for them. */
export function readModifications(command: FieldReader): Doc {
  const { size, max } = readCapBounds(command, 'cappedSize', 'cappedMax');
  return Doc.from({
    ...readSharedOptions(command),
    cappedSize: size,
    cappedMax: max,
    [PAUSE_DELETES]: command.flag(PAUSE_DELETES),
  });
}

const STORED_NAMES = new Map([
  ['cappedSize', 'size'],
  ['cappedMax', 'max'],
]);

export function modifiedOptions(options: Doc, given: Doc): Doc {
  if (given.fields.some(([name]) => STORED_NAMES.has(name)) && !options.get('capped')) {
    throw invalid('Collection must be capped.');
  }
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
      throw invalid(`The option ${name} is not for a ${isView ? 'view' : 'collection'}`);
    }
    const isOff = value instanceof Doc && value.isEmpty;
    result = result.with(
      STORED_NAMES.get(name) ?? name,
      isOff || (name === PAUSE_DELETES && !value) ? undefined : value,
    );
  }
  return result;
}
