import { readFileSync } from 'node:fs';
import { unpack } from 'msgpackr';

// Collation uses tables that ship with Tesela, and never the ICU inside Node.js. That one changes from release to
// release, while index keys must mean the same on every node and after every upgrade.

/** One language's order of characters, and the options that it has by default. */
export interface Table {
  readonly isUpperFirst: boolean;
  readonly isShifted: boolean;
  readonly isBackwards: boolean;
  readonly normalizes: boolean;
  /** The highest primary weights of white space and of punctuation. */
  readonly lastSpace: number;
  readonly lastPunctuation: number;
  /** Moves scripts: from each primary weight on, `shift` is added to a weight's first byte. Ascending. */
  readonly reordering: readonly { readonly from: number; readonly shift: number }[];
  /** Compressed with Brotli. Only the root table has every character; the others have those that they change. */
  readonly mappings: Buffer;
}

interface Tables {
  /** The name of each locale's table. */
  readonly locales: ReadonlyMap<string, string>;
  readonly tables: ReadonlyMap<string, Table>;
  /** By code point. A character that decomposes has the class of its first part. */
  readonly combiningClasses: ReadonlyMap<number, number>;
  readonly decompositions: ReadonlyMap<number, readonly number[]>;
  readonly digits: ReadonlyMap<number, number>;
}

let loaded: Tables | undefined;

/** Reads the file when a collation is first used. */
export function collationTables(): Tables {
  if (loaded) return loaded;
  const file = unpack(readFileSync(new URL('../../../../data/collation.tables', import.meta.url)));
  loaded = {
    locales: new Map(file.locales),
    tables: new Map(file.tables),
    combiningClasses: new Map(file.combiningClasses),
    decompositions: new Map(file.decompositions),
    digits: new Map(file.digits),
  };
  return loaded;
}

export const rootTable = (): Table => collationTables().tables.get('root') as Table;

/** A locale with no table of its own falls back to a shorter name, as `de_CH` does to `de`. */
export function tableOf(locale: string, variant?: string): Table | undefined {
  const { locales, tables } = collationTables();
  const suffix = variant === undefined ? '' : `@collation=${variant}`;
  for (const parts = locale.split('_'); parts.length > 0; parts.pop()) {
    const name = locales.get(parts.join('_') + suffix);
    if (name !== undefined) return tables.get(name);
  }
  return undefined;
}
