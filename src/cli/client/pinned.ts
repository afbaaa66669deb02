import type { Db, Document, RunCommandOptions } from 'mongodb';
import { executeOperation } from 'mongodb/lib/operations/execute_operation.js';
import { Aspect } from 'mongodb/lib/operations/operation.js';
import { RunCommandOperation } from 'mongodb/lib/operations/run_command.js';
import { ns } from 'mongodb/lib/utils.js';

class PinnedCommand extends RunCommandOperation {
  override hasAspect(aspect: symbol): boolean {
    return aspect === Aspect.MUST_SELECT_SAME_SERVER ? this.server !== undefined : super.hasAspect(aspect);
  }
}

/**
 * Sends commands to the server that took the first of them. A cursor lives on one node, and `Db.command` picks any of a
 * URI's nodes each time.
 */
export function pinnedSender(database: Db, options: RunCommandOptions): (command: Document) => Promise<unknown> {
  let server: object | undefined;
  return async (command) => {
    const operation = new PinnedCommand(ns(database.databaseName), command, options);
    operation.server = server;
    const reply = await executeOperation(database.client, operation);
    server = operation.server;
    return reply;
  };
}
