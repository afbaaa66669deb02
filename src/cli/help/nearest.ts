import { distance } from 'fastest-levenshtein';

/** Longer than any command or flag. */
const TYPED_LENGTH_MAX = 64;

/** Asks whether one of the names was meant: those that are a slip away, or else those that begin with what was typed. */
export function didYouMean(typed: string, names: readonly string[], show = (name: string) => name): string | undefined {
  const word = typed.slice(0, TYPED_LENGTH_MAX).toLowerCase();
  const slips = names.map((name) => distance(word, name));
  const fewest = Math.min(...slips, word.length > 3 ? 2 : 1);
  const close = names.filter((_, at) => slips[at] === fewest);
  const meant = close.length > 0 ? close : names.filter((name) => word.length > 1 && name.startsWith(word));
  return meant.length > 0 ? `Did you mean ${meant.map(show).join(' or ')}?` : undefined;
}

/** As oclif reports flags that a command does not have. */
interface UnknownFlags {
  readonly flags?: readonly string[];
  readonly parse?: { readonly input?: { readonly flags?: object } };
}

export function flagSuggestions(error: Error): (string | undefined)[] {
  const { flags = [], parse } = error as UnknownFlags;
  const names = [...Object.keys(parse?.input?.flags ?? {}), 'help'];
  return flags.map((typed) => didYouMean(typed.replace(/^-+|=.*$/gs, ''), names, (name) => `--${name}`));
}
