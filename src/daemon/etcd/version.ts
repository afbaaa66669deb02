/** By minor version of etcd 3, the first patch that keeps every acknowledged write through a crash. */
const DURABLE_FROM: Record<number, number> = { 4: 23, 5: 6 };
/** Likewise, the first patch whose linearizable reads stay fresh when a member's process is paused. */
const FRESH_READS_FROM: Record<number, number> = { 4: 42, 5: 28, 6: 9 };
const OLDEST_MINOR = 4;

export const WHAT_TO_INSTALL =
  'Install etcd 3.5.28, 3.6.9 or later from https://etcd.io, or run "apt install etcd-server" on Debian 12 or later.';

function reaches(version: string, firstPatches: Record<number, number>): boolean {
  const [major, minor = 0, patch = 0] = version.split('.').map((part) => Number.parseInt(part, 10));
  return major === 3 && minor >= OLDEST_MINOR && patch >= (firstPatches[minor] ?? 0);
}

export const hasFreshReads = (version: string): boolean => reaches(version, FRESH_READS_FROM);

/** @param where The executable or URL that reported the version. */
export function requireSafeVersion(version: string, where: string): void {
  if (reaches(version, DURABLE_FROM)) return;
  throw new Error(
    `${where} is etcd ${version}, which Tesela cannot trust with data: releases before 3.4.23, and 3.5.0 to 3.5.5, ` +
      `can lose acknowledged writes in a crash. ${WHAT_TO_INSTALL}`,
  );
}
