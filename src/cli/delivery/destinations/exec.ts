import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toJsonLines } from '../../ejson/write.js';
import { formatDuration } from '../../units.js';
import { type Batch, type Destination, Outage, Rejection, type Send } from '../destination.js';

/** The exit codes that blame no event: EX_TEMPFAIL of sysexits.h, and the shell's for a command that it cannot run. */
const OUTAGE_CODES = new Set([75, 126, 127]);

export interface ExecSettings {
  readonly command: string;
  readonly timeoutMs: number | undefined;
  /** Called before each run, which may print. */
  beforeRun(): void;
}

/** Runs a shell command for each batch, with the events as JSON lines on its standard input. */
export class ExecDestination implements Destination {
  /** A command may hold a secret. */
  readonly name = 'the command';
  readonly batchEventsMax = 1000;
  readonly isTransactional = false;

  constructor(private readonly settings: ExecSettings) {}

  prepare({ events }: Batch): Send {
    const lines = toJsonLines(events);
    return async (signal) => {
      const input = await asFile(lines);
      await this.#run(input.fd, signal).finally(() => input.close());
    };
  }

  #run(input: number, signal: AbortSignal): Promise<void> {
    const { command, timeoutMs, beforeRun } = this.settings;
    signal.throwIfAborted();
    beforeRun();
    // In a process group of its own, a whole pipeline can be ended, and Ctrl-C leaves a batch the time to finish.
    const child = spawn(command, { shell: true, detached: true, stdio: [input, 'inherit', 'inherit'] });
    let isLate = false;
    const kill = () => killGroup(child.pid);
    const expire = () => {
      isLate = true;
      kill();
    };
    const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs);
    signal.addEventListener('abort', kill);

    return new Promise<void>((resolve, reject) => {
      child.on('error', (error) => reject(new Outage(error.message)));
      child.on('exit', (code, signalName) => {
        if (code === 0) resolve();
        else if (isLate) reject(new Outage(`it did not finish in ${formatDuration(timeoutMs as number)}`));
        else if (code === null) reject(new Rejection(`it was killed by ${signalName}`));
        else reject(new (OUTAGE_CODES.has(code) ? Outage : Rejection)(`it exited with ${code}`));
      });
    }).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener('abort', kill);
    });
  }
}

/** A file without a name, to be read from its start. A pipe would give half a line if the watch were killed. */
async function asFile(content: Buffer): Promise<FileHandle> {
  const path = join(tmpdir(), `tesela-batch-${randomUUID()}`);
  let file: FileHandle | undefined;
  try {
    file = await open(path, 'wx+', 0o600);
    await unlink(path);
    // Writing at a position leaves the file's own offset where the command must begin to read.
    for (let at = 0; at < content.length; ) at += (await file.write(content, at, content.length - at, at)).bytesWritten;
    return file;
  } catch (error) {
    await file?.close();
    throw new Outage(`its input cannot be written: ${(error as Error).message}`);
  }
}

function killGroup(leader: number | undefined): void {
  try {
    if (leader !== undefined) process.kill(-leader, 'SIGKILL');
  } catch {
    // The group has ended by itself.
  }
}
