/** Refuses stored data that a later release wrote, before anything is changed. */
export function checkFormat(what: string, found: number, known: number): void {
  if (found <= known) return;
  throw new Error(
    `${what} has format ${found}, and this version of Tesela reads up to format ${known}. ` +
      'Nothing was changed. Upgrade Tesela to open it.',
  );
}
