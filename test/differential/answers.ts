import { BSON, MongoServerError } from 'mongodb';
import { Doc } from '../../src/engine/base/bson/document.js';
import { formatValue } from '../../src/engine/base/bson/format.js';
import { Decimal, Double, type Value } from '../../src/engine/base/bson/value.js';

/** What a server made of a case: documents, or a refusal. */
export type Answer = { documents: readonly Value[] } | { code: number; message: string };

/** Text that is equal only for values of the same types, digits and field order. */
export function show(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(show).join(', ')}]`;
  if (value instanceof Doc) return `{${value.fields.map(([name, field]) => `${name}: ${show(field)}`).join(', ')}}`;
  if (value instanceof Double) return `D(${Object.is(value.value, -0) ? '-0' : value.value})`;
  if (typeof value === 'bigint') return `${value}n`;
  return value instanceof Decimal ? `dec('${formatValue(value)}')` : formatValue(value);
}

export const toDoc = (object) => Doc.read(Buffer.from(BSON.serialize(object)));

export const showInput = (object) => show(toDoc(object));

export const showAnswer = (answer: Answer) => ('code' in answer ? `error ${answer.code}` : show(answer.documents));

export const agree = (ours: Answer, theirs: Answer) => showAnswer(ours) === showAnswer(theirs);

/** Every document of a command's cursor, undecoded, so that no type or field order is lost. */
export async function answerTo(db, command): Promise<Answer> {
  const session = db.client.startSession({ causalConsistency: false });
  // A command does not inherit its client's options.
  const options = { ...db.bsonOptions, session, fieldsAsRaw: { firstBatch: true, nextBatch: true }, useBigInt64: true };
  try {
    let { cursor } = await db.command(command, options);
    const batches = [cursor.firstBatch];
    while (cursor.id !== 0n) {
      ({ cursor } = await db.command({ getMore: cursor.id, collection: command.find ?? command.aggregate }, options));
      batches.push(cursor.nextBatch);
    }
    return { documents: batches.flat().map((bytes) => Doc.read(Buffer.from(bytes))) };
  } catch (error) {
    if (error instanceof MongoServerError) return { code: Number(error.code), message: error.message };
    throw error;
  } finally {
    await session.endSession();
  }
}

export const mapDocuments = (answer: Answer, change): Answer =>
  'code' in answer ? answer : { documents: change(answer.documents) };

export const sortedFields = (doc: Doc) => Doc.of(doc.fields.toSorted(([left], [right]) => (left < right ? -1 : 1)));
