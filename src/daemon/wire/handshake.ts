import { Doc } from '../../engine/base/bson/document.js';
import { HEALTH_PROBE } from '../system/health-probe.js';
import type { Connection, Responder } from './connection.js';

/** Remembers what a client calls itself, if the command is a handshake that says so. */
export function noteApplication(command: Doc, connection: Connection): void {
  const client = command.get('client');
  const application = client instanceof Doc ? client.get('application') : undefined;
  const name = application instanceof Doc ? application.get('name') : undefined;
  if (typeof name === 'string') connection.appName = name;
  connection.isHealthProbe ||= name === HEALTH_PROBE;
}

/** Keeps every command waiting until the node is ready, but for those of a health probe. */
export function holdUntil(ready: Promise<unknown>, responder: Responder): Responder {
  let isReady = false;
  const opened = ready.then(() => {
    isReady = true;
  });
  return {
    answer(command, connection) {
      if (!isReady) noteApplication(command, connection);
      if (isReady || connection.isHealthProbe) return responder.answer(command, connection);
      return opened.then(() => responder.answer(command, connection));
    },
    refuse: (error) => responder.refuse(error),
    isStranger: (connection) => responder.isStranger(connection),
  };
}
