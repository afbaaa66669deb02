import { needs } from '../../../engine/access/actions.js';
import { Doc } from '../../../engine/bson/document.js';
import { FieldReader } from '../../../engine/bson/fields.js';
import { integer } from '../../../engine/bson/value.js';
import { unsupported } from '../../../engine/errors.js';
import { toNamespace } from '../../../engine/namespace.js';
import { ID_INDEX } from '../../../engine/query/indexes/definition.js';
import type { Selector } from '../../../engine/reads/select.js';
import { openQueries } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';
import { readFind } from './find.js';

/** Says which index a `find` uses and how many documents it reads, in the shape of MongoDB's answer. */
export const explain: WireCommand = {
  privileges: ({ argument, database }) =>
    needs(`${database}.${argument instanceof Doc ? argument.fields[0]?.[1] : ''}`, 'find'),
  async run(request) {
    const { fields, argument, database } = request;
    const verbosity = fields.choice('verbosity', ['queryPlanner', 'executionStats', 'allPlansExecution']);
    fields.finish();
    if (!(argument instanceof Doc) || argument.fields[0]?.[0] !== 'find') {
      throw unsupported('explain of anything but find');
    }
    const inner = new FieldReader(argument, 'find');
    const namespace = toNamespace(database, inner.string('find') ?? inner.missing('find'));
    inner.accept('comment', 'maxTimeMS', 'readConcern');
    const { query } = readFind(inner);

    const queries = await openQueries(request);
    const batches = queries.find(namespace, query);
    const selector = queries.selector as Selector;
    const queryPlanner = Doc.from({
      namespace,
      parsedQuery: query.filter,
      winningPlan: planOf(selector),
      rejectedPlans: [],
    });
    if (verbosity === 'queryPlanner') return { queryPlanner };

    const startedMs = performance.now();
    let returnedCount = 0;
    for await (const batch of batches) returnedCount += batch.length;
    const executionStats = Doc.from({
      nReturned: integer(returnedCount),
      executionTimeMillis: integer(Math.round(performance.now() - startedMs)),
      totalDocsExamined: integer(selector.examinedCount),
    });
    return { queryPlanner, executionStats };
  },
};

function planOf({ index, isFullScan, isSorted }: Selector): Doc {
  const { keyPattern, name: indexName } = index?.definition ?? ID_INDEX;
  const scan = Doc.from(
    isFullScan
      ? { stage: 'COLLSCAN' }
      : { stage: 'FETCH', inputStage: Doc.from({ stage: 'IXSCAN', keyPattern, indexName }) },
  );
  return isSorted ? scan : Doc.from({ stage: 'SORT', inputStage: scan });
}
