import { LRUCache } from 'lru-cache';
import { formatValue } from '../base/bson/format.js';
import { CommandError } from '../base/errors.js';
import {
  BACKTRACKING_REGEX_TIME,
  LINEAR_REGEX_TIME,
  REGEX_BYTES_MAX,
  REGEX_MATCH_MS_MAX,
  REGEX_STEPS_MAX,
} from '../base/limits.js';
import { charge, isCounting } from './effort.js';
import { type Engine, Program, type RegexMatch } from './regex/program.js';
import { TimeAllowance } from './time-allowance.js';

export type { RegexMatch };

/**
 * A user's regular expression, which cannot hang the event loop. Each text goes to V8's engine if the pattern's
 * shape bounds its backtracking, else to a linear engine, and runs under a deadline if neither is sure to be quick.
 * Where no clock may decide, it is refused instead if the most that it could take is too much.
 */
export interface Pattern {
  /** What every matching text begins with. */
  readonly prefix: string;
  test(text: string): boolean;
  /** The first match that begins at or after `from`, in UTF-16 units. */
  find(text: string, from?: number): RegexMatch | undefined;
}

const CACHED_PROGRAMS_MAX = 128;
const programs = new LRUCache<string, Program>({ max: CACHED_PROGRAMS_MAX });

/** @param invalidCode The code of a syntax error, which differs between a filter and an expression. */
export function compileRegex(pattern: string, flags: string, invalidCode = 51091): Pattern {
  const program = programOf(pattern, flags, invalidCode);
  const allowance = new TimeAllowance();
  const tooSlow = () =>
    new CommandError(51156, `the regular expression ${formatValue(pattern)} takes too long; simplify it`);

  /** The engine for a text, unless the match needs a deadline. */
  function quickEngine(text: string): Engine | undefined {
    const engine = program.engineFor(text);
    const steps = program.stepsOf(engine, text);
    charge(steps, tooSlow);
    return steps <= REGEX_STEPS_MAX || isCounting() ? engine : undefined;
  }

  function underDeadline<T>(text: string, work: (engine: Engine) => T): T {
    const hasLinear = program.linearEngine(text) !== undefined;
    const { charactersPerMs, overtimeMsMax } = hasLinear ? LINEAR_REGEX_TIME : BACKTRACKING_REGEX_TIME;
    const allowedMs = 1 + text.length / charactersPerMs;
    const attempt = (msMax: number, engine: () => Engine) => {
      try {
        return allowance.run(
          { allowedMs, overtimeMsMax, msMax },
          () => work(engine()),
          () => program.reset(),
        );
      } catch (error) {
        // V8 throws these when a pattern is too large to compile, or outgrows its stack.
        if (error instanceof SyntaxError || error instanceof RangeError) return undefined;
        throw error;
      }
    };
    // The linear engine may not get through a very long text in time, and V8's nearly always does, so that tries first.
    const trialMs = hasLinear && allowedMs > REGEX_MATCH_MS_MAX ? REGEX_MATCH_MS_MAX / 2 : 0;
    const done =
      (trialMs > 0 ? attempt(trialMs, () => program.backtracking) : undefined) ??
      attempt(REGEX_MATCH_MS_MAX - trialMs, () => program.linearEngine(text) ?? program.backtracking);
    if (done) return done.result;
    throw tooSlow();
  }

  return {
    prefix: program.prefix,
    test: (text) => quickEngine(text)?.test(text) ?? underDeadline(text, (engine) => engine.test(text)),
    find(text, from = 0) {
      const engine = quickEngine(text);
      return engine ? engine.find(text, from) : underDeadline(text, (engine) => engine.find(text, from));
    },
  };
}

function programOf(pattern: string, flags: string, invalidCode: number): Program {
  if (pattern.includes('\0') || flags.includes('\0')) {
    throw new CommandError('BadValue', 'Regular expression cannot contain an embedded null byte');
  }
  const id = `${flags}\0${pattern}`;
  let program = programs.get(id);
  if (program) return program;
  const unknown = /[^imsux]/.exec(flags);
  if (unknown) throw new CommandError(51108, `invalid flag in regex options: ${formatValue(unknown[0])}`);
  try {
    if (Buffer.byteLength(pattern) > REGEX_BYTES_MAX) throw new SyntaxError('pattern is too long');
    program = new Program(pattern, flags);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    // V8's messages quote the translated pattern before their last colon.
    throw new CommandError(invalidCode, `Regular expression is invalid: ${error.message.split(': ').at(-1)}`);
  }
  programs.set(id, program);
  return program;
}
