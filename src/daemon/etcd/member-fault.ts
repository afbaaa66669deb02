import { existsSync, readdirSync, readFileSync, statfsSync } from 'node:fs';
import { join } from 'node:path';

/** Why a member died. */
export interface MemberFault {
  readonly cause: string;
  /** Whether its own files are to blame, so that it would fail on any machine. */
  readonly isDamage: boolean;
}

/** etcd sets two files of 64 MB aside for its log before it starts. */
const ROOM_BYTES_MIN = 192 * 1024 * 1024;
const COMPLAINT_LENGTH_MAX = 500;

const LAST_WORDS = /^(panic|fatal error|flag provided but not defined): |"level":"(fatal|panic)"/;
const NO_ROOM = /no space left|quota exceeded|file too large/;
/** What a new member would meet as well: trouble with the machine, or with the executable. */
const NOT_DAMAGE = [
  'address already in use',
  'cannot assign requested address',
  'too many open files',
  'permission denied',
  'read-only file system',
  'out of memory',
  'cannot allocate memory',
  'flag provided but not defined',
  'downgrade',
  ': not found',
];

export function hasMemberData(directory: string): boolean {
  const logs = join(directory, 'data/member/wal');
  return existsSync(logs) && readdirSync(logs).some((name) => name.endsWith('.wal'));
}

export function hasRoom(directory: string): boolean {
  const { bavail, bsize } = statfsSync(directory);
  return bavail * bsize >= ROOM_BYTES_MIN;
}

/**
 * @param logStart Where this run began in the log.
 * @param ending Its exit code, or the signal that killed it.
 */
export function diagnose(directory: string, logPath: string, logStart: number, ending: number | string): MemberFault {
  if (typeof ending === 'string') return { cause: `it was killed by ${ending}`, isDamage: false };
  if (ending === 0) return { cause: 'the other members have removed it', isDamage: false };
  try {
    const lines = readFileSync(logPath).subarray(logStart).toString().trimEnd().split('\n');
    const complaint = lines.find((line) => LAST_WORDS.test(line)) ?? lines.at(-1) ?? '';
    // A full disk may have no room for the complaint either.
    if (NO_ROOM.test(complaint) || !hasRoom(directory)) {
      return { cause: `the disk under ${directory} is full; free some space there`, isDamage: false };
    }
    const shown = complaint.replace(/,"stacktrace":.*/, '}').slice(0, COMPLAINT_LENGTH_MAX);
    const isExcused = !complaint || NOT_DAMAGE.some((phrase) => complaint.toLowerCase().includes(phrase));
    const isDamage = !isExcused && hasMemberData(directory);
    return { cause: `${isDamage ? 'its files may be damaged: ' : ''}${shown} (see ${logPath})`, isDamage };
  } catch (error) {
    return { cause: `it exited with ${ending}, and ${(error as Error).message}`, isDamage: false };
  }
}
