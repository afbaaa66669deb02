import { Doc } from '../../../base/bson/document.js';
import { encodeKey } from '../../../base/bson/key.js';
import { isNumeric, wholeNumber } from '../../../base/bson/numbers.js';
import { isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { INTERMEDIATE_BYTES_MAX } from '../../../base/limits.js';
import { compacted } from '../../expression/bounds.js';
import { compileExpression } from '../../expression/compile.js';
import { parseFieldPath, valuesAt, withNested } from '../../expression/field-path.js';
import { expectDoc, expectString, readNamed } from '../../expression/operands.js';
import { ValueMap } from '../../expression/value-map.js';
import { CountedBatcher, HELD_DOCUMENT_BYTES, type StageCompiler, StageReservation } from '../batches.js';
import { joinOn } from './subpipelines.js';

function depthOf(maxDepth: Value | undefined): number {
  if (maxDepth === undefined) return Number.POSITIVE_INFINITY;
  const depth = wholeNumber(maxDepth);
  if (depth !== undefined && depth >= 0) return depth;
  throw new CommandError(
    isNumeric(maxDepth) ? (depth ? 40101 : 40102) : 40100,
    'maxDepth must be a whole number, zero or more',
  );
}

/** A breadth-first search, with one query for each level. */
export const compileGraphLookup: StageCompiler = (argument, context) => {
  const { env, operation, compilePipeline } = context;
  const spec = readNamed(argument, '$graphLookup', {
    notObject: 'FailedToParse',
    unknown: 40104,
    required: { from: 'FailedToParse', startWith: 40105, connectFromField: 40105, connectToField: 40105, as: 40105 },
    optional: ['maxDepth', 'depthField', 'restrictSearchWithMatch'],
  });
  const pathOf = (name: keyof typeof spec) =>
    parseFieldPath(expectString(spec[name], 40103, `the '${name}' of $graphLookup`));
  const [as, from, to] = [pathOf('as'), pathOf('connectFromField'), pathOf('connectToField').join('.')];
  const depthPath = spec.depthField === undefined ? undefined : pathOf('depthField');
  const depthMax = depthOf(spec.maxDepth);
  const start = compileExpression(spec.startWith, env);
  const $match = expectDoc(spec.restrictSearchWithMatch ?? Doc.EMPTY, 40185, 'restrictSearchWithMatch');
  const run = compilePipeline(
    expectString(spec.from, 'FailedToParse', "the 'from' of $graphLookup"),
    [Doc.from({ $match })],
    env,
  );

  async function reachedFrom(first: Value): Promise<Doc[]> {
    const reached = new Map<string, Doc>();
    const asked = new ValueMap<Value>(env.collation);
    const ask = async (values: readonly Value[]) => {
      for (const value of values) {
        if (operation.mustPause) await operation.pause();
        asked.ensure(value, () => value);
      }
    };
    await ask(isArray(first) ? first : [first]);
    using holding = new StageReservation('$graphLookup');
    let bytes = 0;
    for (let depth = 0, answered = 0; answered < asked.items.length && depth <= depthMax; depth++) {
      const frontier = asked.items.slice(answered);
      answered = asked.items.length;
      for await (const batch of joinOn(to, frontier, run, context)) {
        for (const doc of batch.map(compacted)) {
          const id = encodeKey(doc.get('_id') ?? doc);
          // A null finds the documents that lack the field, and those are connected to nothing.
          if (reached.has(id) || valuesAt(doc, to.split('.')).length === 0) continue;
          reached.set(id, depthPath ? withNested(doc, depthPath, BigInt(depth)) : doc);
          await ask(valuesAt(doc, from));
          bytes += doc.byteLength;
          holding.add(doc.byteLength + 2 * HELD_DOCUMENT_BYTES);
        }
        if (bytes > INTERMEDIATE_BYTES_MAX) {
          throw new CommandError(40099, `$graphLookup may not gather more than ${INTERMEDIATE_BYTES_MAX} bytes`);
        }
      }
    }
    return [...reached.values()];
  }

  return async function* (input) {
    using batcher = new CountedBatcher();
    for await (const batch of input) {
      for (const doc of batch) {
        if (operation.mustPause) await operation.pause();
        const first = start(doc);
        if (batcher.add(withNested(doc, as, first === undefined ? [] : await reachedFrom(first)))) {
          yield* batcher.take();
        }
      }
      yield* batcher.take();
    }
  };
};
