import { Command, Errors } from '@oclif/core';
import { EXIT, Failure, toFailure } from './failure.js';
import { type Word, withConnection } from './help/hints.js';
import { flagSuggestions } from './help/nearest.js';
import { formatResult } from './output/result.js';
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

  /** Whether a person reads stdout, rather than a program. */
  protected get isForReading(): boolean {
    return process.stdout.isTTY && !this.jsonEnabled();
  }

  protected override logJson(result: unknown): void {
    process.stdout.write(`${formatResult(result)}\n`);
  }

  /** Progress and explanations. They go to stderr, under `--json` too. */
  readonly note = (message: string): void => {
    process.stderr.write(`${this.#forReading(message)}\n`);
  };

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
    if (!process.stdin.isTTY)
      throw new Failure('usage', 'Nothing was changed.', 'There is no terminal to ask on. Add --yes to go ahead.');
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
