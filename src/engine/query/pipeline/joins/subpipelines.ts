import { Doc, type Field } from '../../../base/bson/document.js';
import { encodeKey } from '../../../base/bson/key.js';
import { Regex, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { INTERMEDIATE_BYTES_MAX, LOOKUP_VARIABLES_MAX } from '../../../base/limits.js';
import { compacted } from '../../expression/bounds.js';
import { evaluateTogether } from '../../expression/budget.js';
import { compileExpression } from '../../expression/compile.js';
import { checkFieldName, parseFieldPath, valuesAt, withNested } from '../../expression/field-path.js';
import { expectArray, expectDoc, expectString, readNamed } from '../../expression/operands.js';
import { checkVariableName } from '../../expression/scope.js';
import { VALUE_BYTES } from '../../footprint.js';
import { LONG_LIST_VALUES_MIN, prepareList } from '../../match/long-lists.js';
import {
  type Batches,
  CountedBatcher,
  HELD_DOCUMENT_BYTES,
  type StageCompiler,
  type StageContext,
  StageReservation,
  type Step,
} from '../batches.js';
import { parseStage } from '../stages.js';
import { FanOut } from './fan-out.js';
import { PartnerCache } from './partner-cache.js';

// The stages that run pipelines of their own.

/** Documents that are to become one field's array. */
async function collect(
  batches: Batches | Iterable<readonly Doc[]>,
  stage: string,
  tooLargeCode: number,
): Promise<Doc[]> {
  const docs: Doc[] = [];
  using holding = new StageReservation(stage);
  let bytes = 0;
  for await (const batch of batches) {
    for (const doc of batch) {
      bytes += doc.byteLength;
      docs.push(compacted(doc));
      holding.add(doc.byteLength + HELD_DOCUMENT_BYTES);
    }
    if (bytes > INTERMEDIATE_BYTES_MAX) {
      throw new CommandError(tooLargeCode, `${stage} may not gather more than ${INTERMEDIATE_BYTES_MAX} bytes`);
    }
  }
  return docs;
}

/** The filter for a field that equals one of the values. No value at all stands for null. */
function equalToAny(path: string, values: readonly Value[]): Doc {
  const equals = ($eq: Value) => Doc.of([[path, Doc.from({ $eq })]]);
  if (values.length <= 1) return equals(values[0] ?? null);
  // `$in` would match by a regular expression, where a join compares it.
  if (values.some((value) => value instanceof Regex)) return Doc.from({ $or: values.map(equals) });
  return Doc.of([[path, Doc.from({ $in: values })]]);
}

/** Runs a pipeline on the documents whose field equals one of the values, of which there may be a million. */
export function joinOn(
  path: string,
  values: readonly Value[],
  run: (filter: Doc) => Batches,
  { env, operation }: StageContext,
): Batches {
  if (values.length < LONG_LIST_VALUES_MIN) return run(equalToAny(path, values));
  return (async function* () {
    using holding = new StageReservation('A join');
    holding.add(VALUE_BYTES * values.length);
    for (const _ of prepareList(values, env.collation)) if (operation.mustPause) await operation.pause();
    yield* run(equalToAny(path, values));
  })();
}

function parseJoin(localField: Value | undefined, foreignField: Value | undefined) {
  return {
    local: parseFieldPath(expectString(localField, 'FailedToParse', "the 'localField' of $lookup")),
    foreign: parseFieldPath(expectString(foreignField, 'FailedToParse', "the 'foreignField' of $lookup")).join('.'),
  };
}

const optionalCollection = (name: Value | undefined, code: 'FailedToParse' | 'TypeMismatch', subject: string) => {
  if (name === '') throw new CommandError('InvalidNamespace', `${subject} must not be empty`);
  return name === undefined ? undefined : expectString(name, code, subject);
};

/** @param unwound The path of a `$unwind` that comes next. If that is the join's, partners go on one by one, however many. */
export function compileLookup(argument: Value, context: StageContext, unwound?: Value): Step {
  const { env, operation, compilePipeline } = context;
  const spec = readNamed(argument, '$lookup', {
    notObject: 'FailedToParse',
    unknown: 'FailedToParse',
    required: { as: 'FailedToParse' },
    optional: ['from', 'localField', 'foreignField', 'let', 'pipeline'],
  });
  const as = parseFieldPath(expectString(spec.as, 'FailedToParse', "the 'as' of $lookup"));
  const joins = spec.pipeline === undefined || (spec.localField ?? spec.foreignField) !== undefined;
  const join = joins ? parseJoin(spec.localField, spec.foreignField) : undefined;
  if (spec.pipeline === undefined && (spec.let !== undefined || spec.from === undefined)) {
    throw new CommandError('FailedToParse', "$lookup without a 'pipeline' needs 'from', and takes no 'let'");
  }
  const bindings = expectDoc(spec.let ?? Doc.EMPTY, 'FailedToParse', "the 'let' of $lookup").fields.map(
    ([name, value]) => ({ name: checkVariableName(name), evaluate: compileExpression(value, env) }),
  );
  // Expressions read a variable when they run, so the pipeline is compiled once and this map is rewritten.
  const variables = new Map([...env.variables, ...bindings.map(({ name }) => [name, undefined] as const)]);
  if (variables.size > LOOKUP_VARIABLES_MAX) {
    throw new CommandError('Overflow', `A $lookup may see at most ${LOOKUP_VARIABLES_MAX} variables`);
  }
  const run = compilePipeline(
    optionalCollection(spec.from, 'FailedToParse', "the 'from' of $lookup"),
    expectArray(spec.pipeline ?? [], 'TypeMismatch', "the 'pipeline' of $lookup"),
    { ...env, variables },
  );
  const bind = (doc: Doc) =>
    evaluateTogether(() => {
      for (const { name, evaluate } of bindings) variables.set(name, evaluate(doc));
    });

  function partnersOf(doc: Doc, cache: PartnerCache) {
    if (!join) return run();
    const values = valuesAt(doc, join.local);
    const read = () => joinOn(join.foreign, values, run, context);
    // A pipeline may give other results for the same value, through its variables or by chance.
    return spec.pipeline === undefined && values.length === 1 ? cache.partnersOf(encodeKey(values), read) : read();
  }
  return async function* (input) {
    using batcher = new CountedBatcher();
    using cache = new PartnerCache();
    for (const [name, value] of env.variables) variables.set(name, value);
    for await (const batch of input) {
      for (const doc of batch) {
        if (operation.mustPause) await operation.pause();
        bind(doc);
        const partners = partnersOf(doc, cache);
        if (unwound !== `$${spec.as}`) {
          if (batcher.add(withNested(doc, as, await collect(partners, '$lookup', 4568)))) yield* batcher.take();
        } else {
          let count = 0;
          for await (const some of partners) {
            count += some.length;
            for (const partner of some) {
              if (batcher.add(withNested(doc, as, [compacted(partner)]))) yield* batcher.take();
            }
          }
          if (count === 0 && batcher.add(withNested(doc, as, []))) yield* batcher.take();
        }
      }
      yield* batcher.take();
    }
  };
}

export const compileUnionWith: StageCompiler = (argument, { env, operation, compilePipeline }) => {
  const spec = readNamed(typeof argument === 'string' ? Doc.from({ coll: argument }) : argument, '$unionWith', {
    notObject: 'FailedToParse',
    unknown: 'IDLUnknownField',
    required: {},
    optional: ['coll', 'pipeline'],
  });
  const run = compilePipeline(
    optionalCollection(spec.coll, 'TypeMismatch', "the 'coll' of $unionWith"),
    expectArray(spec.pipeline ?? [], 'TypeMismatch', "the 'pipeline' of $unionWith"),
    env,
  );
  return async function* (input) {
    yield* input;
    await operation.pause();
    yield* run();
  };
};

const NOT_IN_FACET = new Set([
  '$changeStream',
  '$collStats',
  '$documents',
  '$facet',
  '$geoNear',
  '$indexStats',
  '$merge',
  '$out',
]);

export const compileFacet: StageCompiler = (argument, { compileSteps }) => {
  const spec = expectDoc(argument, 40169, 'the specification of $facet');
  if (spec.isEmpty) throw new CommandError(40169, 'the specification of $facet must not be empty');
  const facets = spec.fields.map(([name, pipeline]) => {
    const stages = expectArray(pipeline, 40170, `the facet '${checkFieldName(name)}'`);
    for (const stage of stages) {
      const { name } = parseStage(expectDoc(stage, 40171, 'each stage of a facet'));
      if (NOT_IN_FACET.has(name)) {
        throw new CommandError(40600, `${name} is not allowed to be used within a $facet stage`);
      }
    }
    return { name, step: compileSteps(stages) };
  });
  return async function* (input) {
    const fanOut = new FanOut(input, facets.length);
    const outcomes = facets.map(
      async ({ name, step }): Promise<Field> => [name, await collect(step(fanOut.branch()), '$facet', 4031700)],
    );
    try {
      yield [Doc.of(await Promise.all(outcomes))];
    } finally {
      await fanOut.close();
      await Promise.allSettled(outcomes);
    }
  };
};
