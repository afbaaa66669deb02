import { Command, Errors, Flags, type Interfaces } from '@oclif/core';
import type { MongoClient, MongoClientOptions } from 'mongodb';
import { completeUri, LOGIN_FLAGS } from './access/login.js';
import { Admin } from './admin/admin.js';
import { connect, DEFAULT_URI, hangUp } from './client/connection.js';
import { EXIT, Failure, toFailure } from './failure.js';
import { type Word, withConnection } from './help/hints.js';
import { flagSuggestions } from './help/nearest.js';
import { type Columns, formatResult, tabbedLines } from './output/result.js';
import { flush, paint, printableLines } from './output/terminal.js';

/**
 * Owns printing and exit codes. To fail, throw a `Failure`; any other error is given its exit code by `toFailure`.
 *
 * Help imports every command, so a command imports what is heavy (the driver, ink, the daemon) only in `run`.
 */
export abstract class BaseCommand extends Command {
  /** What the user typed, from which hints are made. Only a command that talks to a cluster fills it in. */
  protected words: Word[] = [];

  protected override async init(): Promise<void> {
    await super.init();
    // Under `2>&1 | head`, stderr closes early too.
    process.stderr.on('error', () => {});
  }

  /** Progress and explanations. They go to stderr, under `--json` too. */
  note(message: string): void {
    process.stderr.write(`${this.#forReading(message)}\n`);
  }

  override warn(input: Error | string): Error | string {
    const message = typeof input === 'string' ? input : input.message;
    process.stderr.write(`${paint(process.stderr, 'yellow', 'Warning:')} ${this.#forReading(message)}\n`);
    return input;
  }

  #forReading(message: string): string {
    return printableLines(withConnection(message, this.words));
  }

  /** Asks on a terminal. A script cannot be asked, so it must have passed `--yes`. */
  protected async confirm(question: string): Promise<void> {
    if (!process.stdin.isTTY) throw new Failure('usage', 'Nothing was changed.', 'Add --yes to go ahead.');
    process.stderr.write(`${question} [y/N] `);
    const { value: answer = '' } = await process.stdin.setEncoding('utf8').iterator().next();
    process.stdin.destroy();
    if (!/^y(es)?$/i.test(answer.trim())) throw new Failure('failed', 'Nothing was changed.');
  }

  protected override async catch(error: Error): Promise<never> {
    if (error instanceof Errors.ExitError) throw error;
    const { reason, message, hint } = toFailure(error);
    const label = reason === 'interrupted' ? '' : `${paint(process.stderr, 'red', 'Error:')} `;
    process.stderr.write(`${label}${this.#forReading(message)}\n`);
    for (const advice of [hint, ...flagSuggestions(error)]) if (advice) this.note(advice);
    this.debug(error);
    // An interrupted command must not wait on a reader that has stopped reading.
    await Promise.all([flush(process.stderr), reason === 'interrupted' || flush(process.stdout)]);
    throw new Errors.ExitError(EXIT[reason]);
  }
}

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
    if (!flags['data-dir']) flags.uri = await completeUri(flags);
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

  protected override logJson(result: unknown): void {
    process.stdout.write(`${formatResult(result)}\n`);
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
