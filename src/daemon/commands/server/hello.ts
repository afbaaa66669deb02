import { Doc } from '../../../engine/base/bson/document.js';
import { wholeNumber } from '../../../engine/base/bson/numbers.js';
import { dateAt, ObjectId } from '../../../engine/base/bson/value.js';
import {
  DOCUMENT_BYTES_MAX,
  MESSAGE_BYTES_MAX,
  SESSION_LIFETIME_MS,
  WRITE_BATCH_STATEMENTS_MAX,
} from '../../../engine/base/limits.js';
import { HANDSHAKE } from '../../access/privileges.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { noteApplication } from '../../wire/handshake.js';
import { describeMember, topologyFor } from '../../wire/topology.js';
import { loginHandshake } from '../access/sasl.js';

/** MongoDB 8.0's. */
const WIRE_VERSION = 25;

/** Drivers add fields to the handshake freely, so unknown ones pass here. */
export const hello: WireCommand = {
  privileges: HANDSHAKE,
  holdsSecrets: true,
  role: 'monitoring',
  async run(request) {
    const { fields, gateway, connection, name, command } = request;
    noteApplication(command, connection);
    connection.isLoadBalanced ||= fields.flag('loadBalanced') ?? false;

    const known = fields.document('topologyVersion');
    const waitMs = fields.count('maxAwaitTimeMS');
    gateway.checkHandshake(connection, known !== undefined);
    if (known && waitMs !== undefined && isCurrent(known, request)) await awaitChange(request, waitMs);
    gateway.checkHandshake(connection, known !== undefined);

    const topologyVersion = Doc.from({ processId: gateway.processId, counter: gateway.topologyCounter });
    if (known && waitMs) request.sequel = command.with('topologyVersion', topologyVersion);
    const member =
      topologyFor(request) === 'replica-set' && !connection.isHealthProbe ? describeMember(request.core) : undefined;
    if (member) gateway.watchMembership();
    return {
      helloOk: fields.flag('helloOk') || undefined,
      [name === 'hello' ? 'isWritablePrimary' : 'ismaster']: member?.isPrimary ?? true,
      ...(member?.fields ?? { msg: 'isdbgrid' }),
      topologyVersion,
      // By this a driver behind a load balancer tells the nodes apart.
      serviceId: connection.isLoadBalanced ? gateway.processId : undefined,
      maxBsonObjectSize: DOCUMENT_BYTES_MAX,
      maxMessageSizeBytes: MESSAGE_BYTES_MAX,
      maxWriteBatchSize: WRITE_BATCH_STATEMENTS_MAX,
      localTime: dateAt(Date.now()),
      logicalSessionTimeoutMinutes: SESSION_LIFETIME_MS / 60_000,
      connectionId: connection.id,
      minWireVersion: 0,
      maxWireVersion: WIRE_VERSION,
      ...(await loginHandshake(request)),
    };
  },
};

function isCurrent(version: Doc, { gateway }: Request): boolean {
  const processId = version.get('processId');
  const isThisProcess = processId instanceof ObjectId && processId.bytes.equals(gateway.processId.bytes);
  return isThisProcess && wholeNumber(version.get('counter')) === Number(gateway.topologyCounter);
}

function awaitChange({ gateway, connection, core }: Request, waitMs: number): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      cancelTimer();
      gateway.topologyWatchers.delete(wake);
      connection.onClose = undefined;
      resolve();
    };
    const cancelTimer = core.clock.after(waitMs, wake);
    gateway.topologyWatchers.add(wake);
    connection.onClose = wake;
  });
}
