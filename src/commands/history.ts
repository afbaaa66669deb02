import { Flags, type Interfaces } from '@oclif/core';
import { ClientCommand } from '../cli/client-command.js';
import { momentFlag } from '../cli/events/moment.js';
import { Failure } from '../cli/failure.js';
import { describeScope, type Scope, scopeArg } from '../cli/input/namespace.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { tabbedLines } from '../cli/output/result.js';
import { formatCount, formatTime } from '../cli/units.js';

const TERMINAL_LIMIT = 20;
const PIPE_LIMIT = 100_000;
const LIST_FLAGS = ['by', 'command', 'min-documents', 'limit'] as const;

type HistoryFlags = Interfaces.InferredFlags<typeof History.flags> & { uri: string };

export default class History extends ClientCommand {
  static override summary = "List who changed what and when, or one document's changes.";
  static override description =
    `Each line is one operation, which is a command or a whole transaction, oldest first. To reverse one, give its id to \`tesela undo\`. You see the id and the author of another user's operation only if your roles include the action teselaSeeOrigins.

With --id, the command shows the changes of one document instead: as diffs on a terminal, and as one event a line in a pipe or with --json.`;
  static override usage = 'history [NAMESPACE] [--since TIME] [--until TIME] [--id KEY] [FLAGS]';
  static override examples = [
    '<%= config.bin %> history shop.orders --since 1h',
    {
      description: 'Find a large update:',
      command: '<%= config.bin %> history shop --command update --min-documents 100',
    },
    { description: "One order's changes:", command: '<%= config.bin %> history shop.orders --id 1042' },
  ];
  static override args = {
    namespace: scopeArg({ description: 'A database, or database.collection. Without it, the whole cluster.' }),
  };
  static override flags = {
    since: momentFlag({
      summary:
        'Start this long ago (10m), or at a time (2026-03-01T09:30Z). The default is the oldest change that is kept.',
    }),
    until: momentFlag({ summary: 'Stop at this time. The default is now.' }),
    id: Flags.string({
      summary: 'Show the changes of the document with this _id, even if its collection has been dropped since.',
      helpValue: 'KEY',
    }),
    by: Flags.string({ summary: 'Only the operations of this user or application.', helpValue: 'NAME' }),
    command: Flags.string({
      summary: 'Only this command, such as update, drop or commitTransaction.',
      helpValue: 'NAME',
    }),
    'min-documents': Flags.integer({
      summary: 'Only the operations that changed at least this many documents.',
      helpValue: 'N',
      min: 0,
    }),
    limit: Flags.integer({
      summary: 'Only the latest N operations. The default is 20 on a terminal, and 100,000 in a pipe.',
      helpValue: 'N',
      min: 1,
    }),
  };

  async run(): Promise<object | undefined> {
    const { args, flags } = await this.parse(History);
    const scope = args.namespace ?? {};
    if (flags.since && flags.until && flags.until.seconds < flags.since.seconds) {
      throw new Failure('usage', `--until is ${formatTime(flags.until.seconds)}, which is before --since.`);
    }
    return flags.id === undefined ? this.#listOperations(scope, flags) : this.#showDocument(scope, flags.id, flags);
  }

  /** One document's events are printed as they come, under `--json` too. */
  protected override logJson(result: unknown): void {
    if (result !== undefined) super.logJson(result);
  }

  async #listOperations(scope: Scope, flags: HistoryFlags): Promise<object> {
    const { listOperations } = await import('../cli/history/operations.js');
    const { READABLE_COLUMNS, toOperationResult, WHOLE_COLUMNS } = await import('../cli/history/listing.js');
    const { operations, hasEarlier, oldestSeconds } = await listOperations(await this.connect(flags.uri), {
      scope,
      since: flags.since,
      until: flags.until,
      author: flags.by,
      command: flags.command?.replace(/^transaction$/i, 'commitTransaction'),
      documentsMin: flags['min-documents'] ?? 0,
      limit: flags.limit ?? (this.isForReading ? TERMINAL_LIMIT : PIPE_LIMIT),
    });
    if (oldestSeconds) this.note(`History begins at ${formatTime(oldestSeconds)}.`);
    if (hasEarlier)
      this.note(
        `These are the latest ${formatCount(operations.length, 'operation')}. To see earlier ones, use --limit or --until.`,
      );
    if (operations.length === 0) this.note(`History has no such operation on ${describeScope(scope)}.`);
    else if (this.isForReading) {
      const { alignedLines } = await import('../cli/output/layout.js');
      this.log(alignedLines(operations, READABLE_COLUMNS, process.stdout.columns || undefined, 2).join('\n'));
    } else if (!this.jsonEnabled()) this.log(tabbedLines(operations, WHOLE_COLUMNS).join('\n'));
    return { operations: operations.map(toOperationResult), hasEarlier };
  }

  async #showDocument({ database, collection }: Scope, id: string, flags: HistoryFlags): Promise<undefined> {
    if (!database || !collection) throw new Failure('usage', '--id needs a collection, such as shop.orders.');
    const idle = LIST_FLAGS.find((name) => flags[name] !== undefined);
    if (idle) throw new Failure('usage', `--${idle} filters the list of operations, and cannot be used with --id.`);
    const interruption = interruptionBySignal();
    const { keyToJson, parseKey } = await import('../cli/admin/key.js');
    const { printDocumentHistory } = await import('../cli/history/document.js');
    const key = parseKey(id);
    const { note } = this;
    const { uri, since, until } = flags;
    const query = { uri, collection: { database, collection }, key, since, until, interruption, note };
    const count = await printDocumentHistory({ ...query, isForReading: this.isForReading });
    if (count === 0) note(`History has no change of the _id ${keyToJson(key)} in ${database}.${collection}.`);
    return undefined;
  }
}
