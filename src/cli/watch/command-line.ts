import { plainPartOf } from '../events/token.js';
import { formatWords, type Word } from '../help/hints.js';
import { BARE, type WatchFlags } from './flags.js';

const START_FLAGS = new Set(['resume-after', 'start-after', 'since', 'from-oldest']);
/** This much of a time tells one start from another, and fits what a consumer stores. */
const SINCE_LENGTH_MAX = 72;
const TARGET_VARIABLE = 'DESTINATION_URL';

/** What the user typed, from which hints make the command to run next. */
export class CommandLine {
  constructor(
    private readonly words: readonly Word[],
    private readonly flags: WatchFlags,
  ) {}

  /** Without its secrets. */
  get text(): string {
    return this.#format(this.words);
  }

  /**
   * How this line asks to start, which is stored with a consumer or a job. When it is the same on a later run, that run
   * is the same job started again, and its start is not being ignored.
   */
  get began(): string {
    const { snapshot, 'from-oldest': fromOldest } = this.flags;
    const resume = this.flags['start-after'] ?? this.flags['resume-after'];
    const since = this.words.find(({ flag }) => flag === 'since')?.value;
    if (resume && resume !== 'saved') return `after ${plainPartOf(resume)}`;
    if (since !== undefined) return `since ${since.slice(0, SINCE_LENGTH_MAX)}`;
    return snapshot ? 'snapshot' : fromOldest ? 'oldest' : '';
  }

  /** Whether a flag says where to start. */
  get namesStart(): boolean {
    return this.words.some(({ flag = '' }) => START_FLAGS.has(flag));
  }

  /** The same command in backticks. */
  get unchanged(): string {
    return this.adding();
  }

  /** The same command in backticks, with other flags for where to start. */
  startingWith(...start: Word[]): string {
    const dropsSnapshot = start.some(({ flag }) => flag === 'snapshot' || flag === 'from-oldest');
    return this.#changed((flag) => START_FLAGS.has(flag) || (dropsSnapshot && flag === 'snapshot'), start);
  }

  /** The same command in backticks, with none of the flags that say where to start. */
  withoutStart(): string {
    return this.#changed((flag) => START_FLAGS.has(flag) || flag === 'snapshot', []);
  }

  /** The same command in backticks, with these flags added or replaced. */
  adding(...added: Word[]): string {
    return this.#changed((name) => added.some(({ flag }) => flag === name), added);
  }

  #changed(isDropped: (flag: string) => boolean, added: readonly Word[]): string {
    const command = `\`${this.#format([...this.words.filter(({ flag }) => !flag || !isDropped(flag)), ...added])}\``;
    return this.flags.to?.isExposed ? `${command} (with the URL in ${TARGET_VARIABLE})` : command;
  }

  #format(words: readonly Word[]): string {
    const shown = words.map(({ flag, value }) => {
      if (flag === 'to' && this.flags.to?.isExposed) return { flag, value: `env:${TARGET_VARIABLE}` };
      return { flag, value: value === BARE ? undefined : value };
    });
    // The namespace comes first, or a flag whose value may be left out could take it for its value.
    const ordered = [...shown.filter(({ flag }) => !flag), ...shown.filter(({ flag }) => flag)];
    return `tesela watch ${formatWords(ordered)}`.trim();
  }
}
