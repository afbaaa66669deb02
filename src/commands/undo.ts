import { ClientCommand } from '../cli/client-command.js';
import { EXIT } from '../cli/failure.js';
import { CONFIRMATION_FLAGS, requiredArg } from '../cli/input/flags.js';
import { formatCount } from '../cli/units.js';

/** With these the plan and its question fit a terminal of 24 rows. */
const EXAMPLE_LINES_MAX = 9;
const PLANNED_NAMES_MAX = 5;

export default class Undo extends ClientCommand {
  static override summary = 'Put back the documents that one operation inserted, changed or deleted.';
  static override description =
    `The command shows what it will do, and asks. It puts the documents back byte for byte, with ordinary writes that streams see, in one transaction if they fit in one. If it is interrupted, run it again. An undo is an operation too, and can be undone.

A document that has been changed again since is left alone and named, and the exit code is then 1. Updates and deletes can be undone only if their collection kept images at the time (\`tesela config set images on\`). To get back a dropped collection, use a backup and \`tesela restore --until\`.`;
  static override usage = 'undo OPERATION [--dry-run] [--yes] [--json] [--uri URI]';
  static override examples = [
    '<%= config.bin %> undo 69aed3b8010c41f7 --dry-run',
    '<%= config.bin %> undo 69aed3b8010c41f7',
  ];
  static override args = {
    operation: requiredArg('Its id, as `tesela history` lists it.'),
  };
  static override flags = CONFIRMATION_FLAGS;

  async run(): Promise<object> {
    const { args, flags } = await this.parse(Undo);
    const { describeExamples, describePlan, describeRest, parseOperation, runUndo, toUndoResult, totalOf } =
      await import('../cli/history/undo.js');
    const id = parseOperation(args.operation);
    const client = await this.connect(flags.uri);
    const dryRun = flags['dry-run'];

    let reply = await runUndo(client, id, dryRun || !flags.yes);
    const asks = !dryRun && !flags.yes && totalOf(reply) > 0;
    if (dryRun || asks) {
      const examples = process.stdout.isTTY ? await describeExamples(reply, EXAMPLE_LINES_MAX) : [];
      const plan = [...describePlan(reply), ...examples, ...describeRest(reply, asks ? PLANNED_NAMES_MAX : undefined)];
      // Under --json, stdout is kept for the result.
      if (asks && this.jsonEnabled()) process.stderr.write(`${plan.join('\n')}\n`);
      else this.log(plan.join('\n'));
    }
    if (asks) {
      await this.confirm('Undo it?');
      reply = await runUndo(client, id, false);
    }
    if (!dryRun) {
      const done = reply.operation
        ? `Put back ${formatCount(totalOf(reply), 'document')}, as the operation ${reply.operation}.`
        : 'Nothing was changed.';
      this.log([done, ...describeRest(reply)].join('\n'));
    }
    if (reply.leftAloneCount > 0) process.exitCode = EXIT.failed;
    return toUndoResult(reply, dryRun);
  }
}
