import { Command, Errors, Flags } from '@oclif/core';
import type { MongoClient, MongoClientOptions } from 'mongodb';
import { connect, DEFAULT_URI } from './connection.js';
import { EXIT, toFailure } from './failure.js';
import { flush, paint, printableLines } from './terminal.js';

/**
 * Owns printing and exit codes. To fail, throw a `Failure`; any other error is given its exit code by `toFailure`.
 *
 * oclif imports every command to run one, so a command imports what is heavy (the driver, ink, the daemon) in `run`.
 */
export abstract class BaseCommand extends Command {
  /** Progress and explanations. They go to stderr, under `--json` too. */
  note(message: string): void {
    process.stderr.write(`${printableLines(message)}\n`);
  }

  override warn(input: Error | string): Error | string {
    const message = typeof input === 'string' ? input : input.message;
    process.stderr.write(`${paint(process.stderr, 'yellow', 'Warning:')} ${printableLines(message)}\n`);
    return input;
  }

  protected override async catch(error: Error): Promise<never> {
    if (error instanceof Errors.ExitError) throw error;
    const { reason, message, hint } = toFailure(error);
    const label = reason === 'interrupted' ? '' : `${paint(process.stderr, 'red', 'Error:')} `;
    process.stderr.write(`${label}${printableLines(message)}\n`);
    if (hint) this.note(hint);
    this.debug(error);
    await Promise.all([flush(process.stdout), flush(process.stderr)]);
    throw new Errors.ExitError(EXIT[reason]);
  }
}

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
    json: Flags.boolean({ summary: 'Print the result as JSON.', helpGroup: 'GLOBAL' }),
  };

  readonly #clients: MongoClient[] = [];

  /** A connected client, which is closed when the command ends. */
  protected async connect(uri: string, options?: MongoClientOptions): Promise<MongoClient> {
    const client = await connect(uri, options);
    this.#clients.push(client);
    return client;
  }

  protected override async finally(): Promise<void> {
    await Promise.allSettled(this.#clients.map((client) => client.close()));
  }
}
