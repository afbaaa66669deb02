import { formatValue } from '../../base/bson/format.js';
import type { Log } from '../../base/log.js';
import { describeTime } from '../../base/time/cluster-time.js';
import { bodyOf, DOCUMENT_OPERATIONS, namespaceIn, OPERATION_BITS, type StoredEvent } from './events/event.js';

/** History expires, so whoever dropped, renamed or redefined a collection is also named in every node's log. */
export function logSchemaChange(log: Log, event: StoredEvent): void {
  if (event.operation & DOCUMENT_OPERATIONS || !event.origin) return;
  const to = event.operation === OPERATION_BITS.rename ? namespaceIn(event, 'to') : undefined;
  // A rename is filed under both of its names.
  if (to === event.namespace) return;
  const origin = event.origin.fields.map(([name, value]) => [
    name,
    typeof value === 'string' ? value : formatValue(value),
  ]);
  log.info(
    {
      change: bodyOf(event).get('operationType'),
      namespace: event.namespace,
      to,
      clusterTime: describeTime(event.time),
      ...Object.fromEntries(origin),
    },
    'the schema changed',
  );
}
