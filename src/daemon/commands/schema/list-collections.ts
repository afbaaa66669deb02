import { Doc } from '../../../engine/base/bson/document.js';
import { collectionOf, databaseOf } from '../../../engine/base/namespace.js';
import { CONFIG_VIEWS } from '../../../engine/execution/reads/config-views.js';
import { PLAIN_ENVIRONMENT } from '../../../engine/query/environment.js';
import { compileFilter } from '../../../engine/query/match/compile.js';
import { databaseTarget } from '../../../engine/storage/access/actions.js';
import { uuidValue } from '../../../engine/storage/history/events/encoder.js';
import { Collection, PAUSE_DELETES } from '../../../engine/storage/state/collection.js';
import { onDatabase } from '../../access/privileges.js';
import { listCursor, readBatchSize } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';

export const listCollections: WireCommand = {
  privileges: (request) =>
    request.fields.flag('nameOnly') && request.fields.flag('authorizedCollections')
      ? []
      : onDatabase('listCollections')(request),
  async run(request) {
    const { fields, database, core, operation } = request;
    const matches = compileFilter(fields.document('filter') ?? Doc.EMPTY, PLAIN_ENVIRONMENT);
    const nameOnly = fields.flag('nameOnly');
    const batchSize = readBatchSize(fields.document('cursor'));
    fields.accept('authorizedCollections');
    fields.finish();
    await operation.wait(core.barrier());
    const { grants } = request;
    const seesAll = grants.allows('listCollections', databaseTarget(database));
    const computed = CONFIG_VIEWS.filter((namespace) => databaseOf(namespace) === database).map((namespace) => ({
      namespace,
    }));
    const entries = [...computed, ...core.state.catalog.list(database)]
      .filter(({ namespace }) => seesAll || grants.reachesCollection(namespace))
      .map((each) => (each instanceof Collection ? describe(each) : describeComputed(each.namespace)))
      // Or a filter could probe the options.
      .map((entry) => (seesAll ? entry : nameAndType(entry)))
      .filter((entry) => matches(entry));
    const shown = nameOnly ? entries.map(nameAndType) : entries;
    return listCursor(request, `${database}.$cmd.listCollections`, shown, batchSize);
  },
};

const nameAndType = ({ fields }: Doc): Doc => Doc.of(fields.slice(0, 2));

const describeComputed = (namespace: string): Doc =>
  Doc.from({ name: collectionOf(namespace), type: 'view', options: Doc.EMPTY, info: Doc.from({ readOnly: true }) });

const describe = ({ namespace, view, shownOptions: options, uuid, idIndexSpec, pausesDeletes }: Collection): Doc =>
  Doc.from({
    name: collectionOf(namespace),
    type: view ? 'view' : 'collection',
    // A pause is a passing state, which a dump must not carry into `create`.
    options: options.with(PAUSE_DELETES, undefined),
    info: Doc.from({
      readOnly: view !== undefined,
      uuid: uuidValue(uuid),
      [PAUSE_DELETES]: pausesDeletes || undefined,
    }),
    idIndex: view || options.get('clusteredIndex') ? undefined : idIndexSpec,
  });
