import { Doc } from '../../../base/bson/document.js';
import type { Sliced } from '../../../base/structures/sliced.js';
import {
  collationToPrepareUnder,
  PREPARED_STATEMENT_BYTES_MIN,
  prepareSpec,
  prepareUpdate,
} from '../../../query/prepare.js';
import type { Catalog } from '../../../storage/state/catalog.js';
import type { Statement, WriteRequest } from '../request.js';

// A gateway prepares its clients' long filters, but what it sends on to a leader arrives as bytes again.

const operatorsOf = (statement: Statement): Doc =>
  statement.kind === 'update' && statement.update instanceof Doc ? statement.update : Doc.EMPTY;

export const hasLongFilter = (statement: Statement): boolean =>
  statement.kind !== 'insert' &&
  statement.filter.byteLength + operatorsOf(statement).byteLength >= PREPARED_STATEMENT_BYTES_MIN;

export function* prepareFilters({ namespace, statements }: WriteRequest, catalog: Pick<Catalog, 'get'>): Sliced {
  for (const statement of statements) {
    if (statement.kind === 'insert' || !hasLongFilter(statement)) continue;
    const inherited = catalog.get(statement.namespace ?? namespace)?.collation;
    const collation = collationToPrepareUnder(statement.collation, inherited);
    yield* prepareSpec(statement.filter, collation);
    yield* prepareUpdate(operatorsOf(statement), collation);
  }
}
