/** SQLite follows every page of a value to free it, so one statement deletes no more than this. */
export const DELETE_ROWS_MAX = 1000;
const DELETE_BYTES_MAX = 4 * 1024 * 1024;

/** How many rows one statement may delete, given the lengths of the next ones. It is at least one, if there is one. */
export function deletableCount(lengths: readonly number[]): number {
  let count = 0;
  for (let bytes = 0; count < lengths.length && bytes < DELETE_BYTES_MAX; count++) bytes += lengths[count] as number;
  return count;
}
