import { Errors, Flags, type Interfaces } from '@oclif/core';
import type { MongoClient, MongoClientOptions } from 'mongodb';
import { completeUri, LOGIN_FLAGS, withoutOverruledVariables } from './access/login.js';
import { Admin } from './admin/admin.js';
import { BaseCommand } from './base-command.js';
import { connect, DEFAULT_URI, hangUp } from './client/connection.js';
import { type Columns, tabbedLines } from './output/result.js';
import { flush } from './output/terminal.js';

type FlagValues = Record<string, unknown>;

/** A command that talks to a cluster as any client does. What `run` returns is what `--json` prints. */
export abstract class ClientCommand extends BaseCommand {
  static override enableJsonFlag = true;
  static override baseFlags = {
    uri: Flags.string({
      summary: 'Connection string of the cluster.',
      helpValue: 'URI',
      helpGroup: 'GLOBAL',
      env: 'TESELA_URI',
      default: DEFAULT_URI,
    }),
    ...LOGIN_FLAGS,
    json: Flags.boolean({ summary: 'Print the result as JSON.', helpGroup: 'GLOBAL' }),
  };

  readonly #clients: MongoClient[] = [];

  /** The URI that a command gets holds the login and TLS flags too. The owner of a data directory needs neither. */
  protected override async parse<F extends FlagValues, B extends FlagValues, A extends FlagValues>(
    options?: Interfaces.Input<F, B, A>,
    argv?: string[],
  ): Promise<Interfaces.ParserOutput<F, B, A>> {
    const parsed = await super.parse(options, argv);
    const flags: FlagValues = parsed.flags;
    this.words = parsed.raw.map((token) => {
      if (token.type === 'arg') return { value: token.input };
      return { flag: token.flag, value: typeof flags[token.flag] === 'boolean' ? undefined : token.input };
    });
    const isTyped = (name: string) => this.words.some(({ flag }) => flag === name);
    if (!flags['data-dir']) flags.uri = await completeUri(withoutOverruledVariables(flags, isTyped));
    return parsed;
  }

  /** A connected client, which is closed when the command ends. */
  protected async connect(uri: string, options?: MongoClientOptions): Promise<MongoClient> {
    const client = await connect(uri, options);
    this.#clients.push(client);
    return client;
  }

  /** The administrative commands of the cluster at this URI. */
  protected async admin(uri: string): Promise<Admin> {
    return new Admin(await this.connect(uri));
  }

  /** Aligned under a header on a terminal, tab-separated in a pipe, and silent under `--json`. */
  protected async table<Row>(rows: readonly Row[], columns: Columns<Row>): Promise<void> {
    if (rows.length === 0 || this.jsonEnabled()) return;
    const linesOf = process.stdout.isTTY ? (await import('./output/layout.js')).alignedLines : tabbedLines;
    this.log(linesOf(rows, columns).join('\n'));
  }

  protected override async finally(): Promise<void> {
    await Promise.all(this.#clients.map(hangUp));
  }

  /** Exits once all is printed, since a connection that a frozen node never answered outlives its client. */
  protected override async _run(): Promise<never> {
    await super._run();
    await Promise.all([flush(process.stdout), flush(process.stderr)]);
    throw new Errors.ExitError(Number(process.exitCode ?? 0));
  }
}
