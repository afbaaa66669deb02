import { memoize } from '../harness/memoize.js';
import type { PostgresConnection } from '../protocols/postgres-connection.js';
import {
  COPY_END,
  COPY_HEADER,
  copyData,
  execute,
  field,
  firstParameterOffset,
  int16,
  int32,
  parse,
  query,
  SYNC,
} from '../protocols/postgres-messages.js';
import { keyBytes } from './keys.js';
import { CITIES, COUNTED_CITY, countedOf, cycle } from './orders.js';
import type { Shape } from './shapes.js';
import { type Client, RANGE_DOCUMENTS } from './store.js';

/** The status has a column of its own, because a publication's column list cannot reach into jsonb. */
export const columnsOf = ({ key }: Shape) => `id ${key.sqlType} PRIMARY KEY, status text NOT NULL, doc jsonb NOT NULL`;

export const CUSTOMER = "((doc -> 'customerId')::integer)";
const CITY = "doc -> 'shipping' ->> 'city'";

export const insertSql = (table: string) => `INSERT INTO ${table} VALUES ($1, $2, $3)`;
export const readSql = (table: string) => `SELECT * FROM ${table} WHERE id = $1`;

const JSONB_VERSION = '\x01';

const requestsOf = memoize(({ key, bodies }: Shape) => {
  const rows = bodies.map(({ status, ...rest }) => [
    keyBytes(key, 0),
    Buffer.from(status),
    Buffer.from(JSONB_VERSION + JSON.stringify(rest)),
  ]);
  return {
    inserts: rows.map((row) => Buffer.concat([execute('insert', row), SYNC])),
    copyRows: rows.map((row) => copyData(Buffer.concat([int16(row.length), ...row.map(field)]))),
  };
});

/** Past the message's type and size, the count of fields and the size of the first. */
const COPY_ID_OFFSET = 11;
const BEGIN = execute('begin');
const COMMIT = Buffer.concat([execute('commit'), SYNC]);

/** Prepared statements with binary parameters, and binary COPY for batches: PostgreSQL's fastest ways in. */
export async function createPostgresClient(
  connection: PostgresConnection,
  table: string,
  shape: Shape,
): Promise<Client> {
  const { key } = shape;
  const { inserts, copyRows } = requestsOf(shape);
  const statements = {
    insert: insertSql(table),
    update: `UPDATE ${table} SET doc = jsonb_set(doc, '{revision}', to_jsonb($2::integer)) WHERE id = $1`,
    read: readSql(table),
    range: `SELECT * FROM ${table} WHERE ${CUSTOMER} >= $1 AND ${CUSTOMER} < $1 + ${RANGE_DOCUMENTS} ORDER BY ${CUSTOMER} LIMIT ${RANGE_DOCUMENTS}`,
    begin: 'BEGIN',
    commit: 'COMMIT',
  };
  await connection.send(Buffer.concat([...Object.entries(statements).map(([name, sql]) => parse(name, sql)), SYNC]));

  const copyStart = Buffer.concat([query(`COPY ${table} FROM STDIN (FORMAT binary)`), COPY_HEADER]);
  const updateRequest = Buffer.concat([execute('update', [keyBytes(key, 0), int32(0)]), SYNC]);
  const readRequest = Buffer.concat([execute('read', [keyBytes(key, 0)]), SYNC]);
  const rangeRequest = Buffer.concat([execute('range', [int32(0)]), SYNC]);

  function insertRequest(id: number): Buffer {
    const request = Buffer.from(cycle(inserts, id));
    key.write(request, firstParameterOffset('insert'), id);
    return request;
  }

  function update(id: number, revision: number): Promise<void> {
    const idOffset = firstParameterOffset('update');
    key.write(updateRequest, idOffset, id);
    updateRequest.writeInt32BE(revision, idOffset + key.length + 4);
    return connection.expect(updateRequest, 'UPDATE 1');
  }

  return {
    insert: (id) => connection.expect(insertRequest(id), 'INSERT 0 1'),
    insertBatch(firstId, count) {
      const rows = Array.from({ length: count }, (_, index) => cycle(copyRows, firstId + index));
      const request = Buffer.concat([copyStart, ...rows, COPY_END]);
      let start = copyStart.length;
      for (const [index, row] of rows.entries()) {
        key.write(request, start + COPY_ID_OFFSET, firstId + index);
        start += row.length;
      }
      return connection.expect(request, `COPY ${count}`);
    },
    update,
    async transact(insertId, updateId, revision) {
      // BEGIN travels with the first statement, as MongoDB's `startTransaction` does.
      await connection.expect(Buffer.concat([BEGIN, insertRequest(insertId)]), 'INSERT 0 1');
      await update(updateId, revision);
      await connection.expect(COMMIT, 'COMMIT');
    },
    read(id) {
      key.write(readRequest, firstParameterOffset('read'), id);
      return connection.expect(readRequest, 'SELECT 1');
    },
    readRange(customerId) {
      rangeRequest.writeInt32BE(customerId, firstParameterOffset('range'));
      return connection.expect(rangeRequest, `SELECT ${RANGE_DOCUMENTS}`);
    },
    countInCity(orders) {
      const count = `SELECT count(*) FROM ${table} WHERE ${CITY} = '${COUNTED_CITY}'`;
      return connection.expect(query(`${count} HAVING count(*) = ${countedOf(orders)}`), 'SELECT 1');
    },
    totalByCity: () =>
      connection.expect(
        query(`SELECT ${CITY}, sum((doc -> 'total')::float8) FROM ${table} GROUP BY 1`),
        `SELECT ${CITIES.length}`,
      ),
  };
}
