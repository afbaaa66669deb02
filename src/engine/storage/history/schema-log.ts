import type { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import type { Log } from '../../base/log.js';
import { describeTime } from '../../base/time/cluster-time.js';
import { bodyOf, DOCUMENT_OPERATIONS, type StoredEvent } from './event.js';

const nameOf = (namespace: Doc): string => [namespace.get('db'), namespace.get('coll')].filter(Boolean).join('.');

/** History expires, so whoever dropped, renamed or redefined a collection is also named in every node's log. */
export function logSchemaChange(log: Log, event: StoredEvent): void {
  if (event.operation & DOCUMENT_OPERATIONS || !event.origin) return;
  const body = bodyOf(event);
  const to = body.get('to') as Doc | undefined;
  // A rename is filed under both of its names.
  if (to && nameOf(to) === event.namespace) return;
  const origin = event.origin.fields.map(([name, value]) => [
    name,
    typeof value === 'string' ? value : formatValue(value),
  ]);
  log.info(
    {
      change: body.get('operationType'),
      namespace: nameOf(body.get('ns') as Doc),
      to: to && nameOf(to),
      clusterTime: describeTime(event.time),
      ...Object.fromEntries(origin),
    },
    'the schema changed',
  );
}
