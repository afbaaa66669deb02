import { MongoClient } from 'mongodb';
import { FailFastConnection } from '../../src/cli/client/fail-fast-connection.js';

/** A client of the official driver that does not wait for ever if its node is killed just as a command is written. */
export const newClient = (uri, options = {}) =>
  new MongoClient(uri, { connectionType: FailFastConnection, ...options });
