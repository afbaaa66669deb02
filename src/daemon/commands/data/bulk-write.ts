import { Doc, type Fields } from '../../../engine/base/bson/document.js';
import { FieldReader } from '../../../engine/base/bson/fields.js';
import { Double, integer } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { type Namespace, parseNamespace } from '../../../engine/base/namespace.js';
import type { Statement, WriteResult } from '../../../engine/execution/writes/request.js';
import type { Action } from '../../../engine/storage/access/actions.js';
import { writeNeeds } from '../../access/privileges.js';
import { listCursor, readBatchSize, readHint } from '../../requests/reading.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { readStatements, readUpdate, write } from '../../requests/writing.js';
import { readUpdateOptions } from './update.js';

const RESULTS_NAMESPACE = 'admin.$cmd.bulkWrite';

function readOperations(request: Request): Statement[] {
  const { fields } = request;
  const namespaces = (fields.documents('nsInfo') ?? fields.missing('nsInfo')).map((entry) => {
    const info = new FieldReader(entry, 'bulkWrite.nsInfo');
    const namespace = parseNamespace(info.string('ns') ?? info.missing('ns'));
    info.refuse('encryptionInformation', 'collectionUUID');
    info.finish();
    return namespace;
  });
  return readStatements(request, 'ops', (operation) => readOperation(operation, namespaces));
}

function readOperation(fields: FieldReader, namespaces: readonly Namespace[]): Statement {
  const [inserts, updates, deletes] = [fields.count('insert'), fields.count('update'), fields.count('delete')];
  const places = [inserts, updates, deletes].filter((place) => place !== undefined);
  const namespace = places.length === 1 ? namespaces[places[0] as number] : undefined;
  if (!namespace) {
    throw new CommandError('BadValue', 'Each of ops must give insert, update or delete a place in nsInfo');
  }
  if (inserts !== undefined) {
    return { kind: 'insert', namespace, document: fields.document('document') ?? fields.missing('document') };
  }
  const filter = fields.document('filter') ?? fields.missing('filter');
  if (updates !== undefined) {
    const update = readUpdate(fields, 'updateMods') ?? fields.missing('updateMods');
    return { kind: 'update', namespace, filter, update, ...readUpdateOptions(fields, 'constants') };
  }
  const multi = fields.flag('multi') ?? false;
  return { kind: 'delete', namespace, filter, multi, collation: fields.document('collation'), hint: readHint(fields) };
}

function actionsOf(statement: Statement): Action[] {
  if (statement.kind !== 'update') return [statement.kind === 'insert' ? 'insert' : 'remove'];
  return statement.upsert ? ['update', 'insert'] : ['update'];
}

/** Writes to any collections, as one retryable write, with a result for each operation. */
export const bulkWrite: WireCommand = {
  privileges(request) {
    const byNamespace = new Map<Namespace, Set<Action>>();
    for (const statement of readOperations(request)) {
      const namespace = statement.namespace as Namespace;
      byNamespace.set(namespace, new Set([...(byNamespace.get(namespace) ?? []), ...actionsOf(statement)]));
    }
    return [...byNamespace].flatMap(([namespace, actions]) => writeNeeds(request, namespace, ...actions));
  },
  adminOnly: true,
  role: 'write',
  async run(request) {
    const { fields, command } = request;
    const statements = readOperations(request);
    const errorsOnly = fields.flag('errorsOnly');
    const batchSize = readBatchSize(fields.document('cursor'));
    const isOrdered = request.isInTransaction || (new FieldReader(command, 'bulkWrite').flag('ordered') ?? true);
    const result = await write(request, statements, {
      namespace: statements[0]?.namespace as Namespace,
      itemizes: true,
    });
    const { entries, totals } = itemize(statements, result, isOrdered);
    const shown = errorsOnly ? entries.filter((entry) => entry.get('code') !== undefined) : entries;
    const cursor = await listCursor(request, RESULTS_NAMESPACE, shown, batchSize);
    return { ...cursor, ...totals };
  },
};

function itemize(
  statements: readonly Statement[],
  result: WriteResult,
  isOrdered: boolean,
): { entries: Doc[]; totals: Fields } {
  const byIndex = (entries: readonly Doc[]) =>
    new Map(entries.map((entry) => [entry.get('index'), entry.with('index', undefined)]));
  const [errors, upserts] = [byIndex(result.errors), byIndex(result.upserted)];
  const counts = new Map<number, readonly [number, number]>();
  for (const [idx, matched, modified] of result.counts) {
    const [matchedBefore, modifiedBefore] = counts.get(idx) ?? [0, 0];
    counts.set(idx, [matchedBefore + matched, modifiedBefore + modified]);
  }
  const matchedByKind = { insert: 0, update: 0, delete: 0 };
  const entries: Doc[] = [];
  for (const [idx, { kind }] of statements.entries()) {
    const [[matched, modified], error] = [counts.get(idx) ?? [0, 0], errors.get(idx)];
    matchedByKind[kind] += matched;
    const outcome = {
      n: integer(matched),
      nModified: kind === 'update' ? integer(modified) : undefined,
      upserted: upserts.get(idx),
    };
    entries.push(
      Doc.from({ ok: new Double(Number(!error)), idx, ...Object.fromEntries(error?.fields ?? []), ...outcome }),
    );
    if (error && isOrdered) break;
  }
  const totals = {
    nErrors: errors.size,
    nInserted: integer(matchedByKind.insert),
    nMatched: integer(matchedByKind.update - upserts.size),
    nModified: integer(result.modified),
    nUpserted: upserts.size,
    nDeleted: integer(matchedByKind.delete),
  };
  return { entries, totals };
}
