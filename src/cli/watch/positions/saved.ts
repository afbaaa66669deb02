import { lstat } from 'node:fs/promises';
import type { OutputFile } from '../../delivery/destinations/file/output-file.js';
import type { Token } from '../../events/token.js';
import { Failure } from '../../failure.js';
import { shellWord } from '../../help/hints.js';
import { describeScope } from '../../input/namespace.js';
import { isDelivering, type Job, resumesFromSaved, selectionOf, streamOf } from '../job.js';
import type { DefaultFiles } from './default-files.js';
import { NewerFormat, readCheckpoint, readPosition, type SavedPosition } from './file.js';

// Finds the position that an earlier run saved. One that has been there and is gone is never taken for "from now".

/** A position that a watch continues from. */
export interface Saved {
  readonly token: Token;
  /** For the message that says where the watch starts. */
  readonly source: string;
  readonly warning?: string | undefined;
  /** How the job that saved it was first asked to start. */
  readonly began?: string | undefined;
}

const exists = (path: string): Promise<boolean> => lstat(path).then(Boolean, () => false);

/** Whether the flags name a start that skips nothing, or say exactly where to go on. */
const hasSafeStart = ({ flags }: Job): boolean =>
  flags.snapshot ||
  flags['from-oldest'] ||
  ![undefined, 'saved'].includes(flags['start-after'] ?? flags['resume-after']);

function lost(path: string, { line }: Job): Failure {
  return new Failure(
    'failed',
    `${path} is empty, so the position that it may have held is lost.`,
    `To miss nothing that history still has, run ${line.startingWith({ flag: 'from-oldest' })}.\n` +
      `To start from now, run \`rm ${shellWord(path)}\` first.`,
  );
}

/** For a file that the user named, which may have been another watch's. */
function inNamedFile(path: string, { token, namespace, selection }: SavedPosition, job: Job): Saved {
  if (namespace !== undefined && namespace !== streamOf(job)) {
    const problem = `${path} holds the position of a watch of ${namespace || 'the whole cluster'}.`;
    throw new Failure('usage', problem, `Give ${streamOf(job) || describeScope(job.scope)} a file of its own.`);
  }
  const isRefiltered = selection !== undefined && selection !== selectionOf(job.flags);
  const warning = isRefiltered
    ? `${path} was saved with other filters. The earlier events that those filters left out will not be sent.`
    : undefined;
  return { token, source: `the position in ${path}`, warning };
}

export async function savedInCheckpoint(path: string, job: Job): Promise<Saved | undefined> {
  const position = await readCheckpoint(path);
  if (position) return inNamedFile(path, position, job);
  if ((await exists(path)) && !hasSafeStart(job)) throw lost(path, job);
  return undefined;
}

/** The position beside a file of events counts only while the event that it follows is still the file's last. */
export async function savedInOutput(
  { path, positionPath, lastToken }: OutputFile,
  job: Job,
): Promise<Saved | undefined> {
  const beside = await readCheckpoint(positionPath);
  if (lastToken) {
    return inNamedFile(path, beside?.follows === lastToken ? beside : { ...beside, token: lastToken }, job);
  }
  if (!beside) {
    if ((await exists(positionPath)) && !hasSafeStart(job)) throw lost(positionPath, job);
    return undefined;
  }
  const isUntouched = beside.follows === undefined && (await exists(path));
  if (isUntouched || resumesFromSaved(job.flags)) return inNamedFile(path, beside, job);
  if (hasSafeStart(job)) return undefined;
  throw new Failure(
    'failed',
    `${path} has been moved or emptied since a watch wrote to it.`,
    `To go on where it had got to, run ${job.line.startingWith({ flag: 'resume-after' })}.\n` +
      `To start again, run \`rm ${shellWord(positionPath)}\` first.`,
  );
}

/** A watch that prints continues only when it is asked to. One that delivers does unless it is told to start otherwise. */
export async function savedByDefault(files: DefaultFiles, job: Job): Promise<Saved | undefined> {
  const { flags, line } = job;
  const isAsked = resumesFromSaved(flags);
  if (!isAsked && !isDelivering(flags)) {
    // The file is read all the same, so that one in a newer format is left alone.
    await readPosition(files.own).catch((error) => (error instanceof NewerFormat ? Promise.reject(error) : undefined));
    return undefined;
  }
  const own = await readPosition(files.own);
  if (own) {
    const continues = isAsked || line.began === '' || line.began === own.began;
    return continues ? { token: own.token, source: 'the saved position', began: own.began } : undefined;
  }
  if ((await exists(files.own)) && (isAsked || !hasSafeStart(job))) throw lost(files.own, job);
  const latest = isAsked ? await files.latest() : undefined;
  if (!latest) return undefined;
  const borrowed = await readPosition(latest);
  if (!borrowed) throw lost(latest, job);
  const warning = `No position was saved with these flags, so the watch continues from the latest of any watch of ${describeScope(job.scope)}.`;
  return { token: borrowed.token, source: "another watch's position", warning };
}
