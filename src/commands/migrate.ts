import { Flags } from '@oclif/core';
import type { MongoClient } from 'mongodb';
import { hideFromProcessList } from '../cli/access/login.js';
import { maskUri } from '../cli/client/connection.js';
import { ClientCommand } from '../cli/client-command.js';
import { EXIT, Failure, isUnavailable } from '../cli/failure.js';
import { scopeArg } from '../cli/input/namespace.js';
import { interruptionBySignal } from '../cli/interruption.js';
import type { CheckResult } from '../cli/migrate/check.js';
import type { Ends } from '../cli/migrate/copy.js';
import type { MigrationResult } from '../cli/migrate/migrate.js';
import { formatCount, unquote } from '../cli/units.js';

export default class Migrate extends ClientCommand {
  static override summary = 'Copy a running MongoDB, or another Tesela, into this cluster, and follow its changes.';
  static override description =
    `Collections, their options and indexes, views and documents are copied byte for byte from MongoDB 6 or later. The source is only read, so the role "read" is enough there. Nothing is copied unless the checks of --check pass.

Progress is kept in this cluster, so after any interruption the same command continues where it stopped.

To cut over, stop the programs that write to the source, and run the command with --until now. Until that run has ended, TTL indexes and capped collections here delete nothing by themselves, and only follow the deletes of the source.`;
  static override usage = 'migrate --from URI [NAMESPACE] [FLAGS]';
  static override examples = [
    {
      description: 'See what would be refused, or would not move:',
      command: '<%= config.bin %> migrate --from mongodb://old:27017 --check',
    },
    {
      description: 'Copy a database, and follow it:',
      command: '<%= config.bin %> migrate --from mongodb://old:27017 shop',
    },
    {
      description: 'Once its writers have stopped, apply their last changes and end the migration:',
      command: '<%= config.bin %> migrate --from mongodb://old:27017 shop --until now',
    },
    {
      description: 'Name everything that differs:',
      command: '<%= config.bin %> migrate --from mongodb://old:27017 shop --compare',
    },
  ];
  static override args = {
    namespace: scopeArg({ description: 'A database, or database.collection. Without it, every database.' }),
  };
  static override flags = {
    from: Flags.string({
      summary: 'Connection string of the source, with its login and TLS options.',
      helpValue: 'URI',
      env: 'TESELA_MIGRATE_FROM',
      required: true,
      parse: async (text) => unquote(text),
    }),
    until: Flags.string({
      summary: 'Stop once the copy is complete and has caught up with the source.',
      options: ['now'],
      parse: async (text) => unquote(text).toLowerCase(),
      exclusive: ['copy-only', 'compare'],
    }),
    'copy-only': Flags.boolean({
      summary:
        'Copy once, without following changes. This is for a source that has no change streams, whose writers must be stopped first.',
    }),
    check: Flags.boolean({
      summary:
        'Change nothing. List what Tesela would refuse or treat differently, and exit with 1 if it would refuse anything.',
      exclusive: ['compare', 'restart'],
    }),
    compare: Flags.boolean({
      summary: 'Change nothing. Name each collection, index and document that differs, and exit with 1 if any does.',
      exclusive: ['restart', 'copy-only'],
    }),
    restart: Flags.boolean({ summary: 'Drop the collections that this migration has made here, and begin again.' }),
    yes: Flags.boolean({ char: 'y', summary: 'Do not ask before --restart drops them.', dependsOn: ['restart'] }),
  };

  async run(): Promise<CheckResult | MigrationResult | undefined> {
    const { args, flags } = await this.parse(Migrate);
    hideFromProcessList();
    const scope = args.namespace ?? {};
    const [source, target] = [await this.#connectToSource(flags.from), await this.connect(flags.uri)];
    const { note } = this;
    if (flags.compare) {
      const { reportDifferences } = await import('../cli/migrate/report.js');
      await reportDifferences({ source, target, scope, isJson: this.jsonEnabled(), note });
      return undefined;
    }
    const { endsOf, migrate } = await import('../cli/migrate/migrate.js');
    const ends = await endsOf(source, target, scope);
    if (flags.check) return this.#check(ends, !flags['copy-only']);

    if (flags.restart && !flags.yes) await this.confirm('Drop the collections that this migration has made here?');
    const goal = flags['copy-only'] ? 'copy' : flags.until ? 'catchUp' : 'follow';
    const result = await migrate({
      ...ends,
      goal,
      restarts: flags.restart,
      interruption: interruptionBySignal(),
      note,
    });
    const work = `copied ${formatCount(result.documents, 'document')} and applied ${formatCount(result.changes, 'change')}`;
    this.log(`Migrated ${formatCount(result.collections, 'collection')}. This run ${work}.`);
    return result;
  }

  async #connectToSource(uri: string): Promise<MongoClient> {
    try {
      return await this.connect(uri, { appName: 'tesela migrate', readPreference: 'primary' });
    } catch (error) {
      if (!isUnavailable(error)) throw error;
      const cause = (error as Error).message.replace(/^Cannot reach a node at \S+ /, '');
      const hint = "Check --from. Add ?directConnection=true if a replica set's members have other names from here.";
      throw new Failure('unreachable', `Cannot reach the source at ${maskUri(uri)}: ${cause}`, hint);
    }
  }

  async #check(ends: Ends, follows: boolean): Promise<CheckResult> {
    const { check } = await import('../cli/migrate/check.js');
    const result = await check(ends, { follows, skipsBegun: false });
    await this.table(result.findings, {
      verdict: (finding) => finding.verdict,
      subject: (finding) => finding.subject,
      detail: (finding) => finding.detail,
    });
    const refused = result.findings.filter(({ verdict }) => verdict === 'refused').length;
    const outcome =
      refused > 0 ? `${formatCount(refused, 'problem')} would stop the migration` : 'nothing would be refused';
    this.note(`Checked ${formatCount(result.collections, 'collection')}: ${outcome}.`);
    if (refused > 0) process.exitCode = EXIT.failed;
    return result;
  }
}
