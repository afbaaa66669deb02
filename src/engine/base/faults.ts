// What a disk does to a node, as opposed to what a client or a bug does.

/** A stored file is missing, or is not what was written. */
export class Damage extends Error {}

/** Codes of the system and of SQLite, by how they begin, with what an operator calls them. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [/^(ENOSPC|EDQUOT|SQLITE_FULL)/, 'the disk is full'],
  [/^EFBIG/, 'a file has reached the limit on its size'],
  [/^(EMFILE|ENFILE)/, 'there are too few file descriptors'],
  [/^SQLITE_CANTOPEN/, 'a file cannot be opened, for want of file descriptors or of room on the disk'],
  [/^SQLITE_IOERR_(DIR_)?FSYNC/, 'the disk failed an fsync'],
  [/^(EIO|EROFS|SQLITE_IOERR)/, 'the disk is failing'],
];

const codeOf = (error: unknown) => String((error as NodeJS.ErrnoException | undefined)?.code);

export const isDamage = (error: unknown): boolean =>
  error instanceof Damage || /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error));

/** Undefined unless the disk is to blame. */
export function describeFault(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  if (error instanceof Damage) return error.message;
  const cause = isDamage(error) ? 'the store is damaged' : CAUSES.find(([codes]) => codes.test(codeOf(error)))?.[1];
  return cause && `${cause} (${error.message})`;
}
