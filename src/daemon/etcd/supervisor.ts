import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { copyFile, stat, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { ETCD_ENVIRONMENT, type EtcdExecutable } from './executable.js';
import { type MemberSettings, memberFlags } from './member-flags.js';

const RESTART_DELAY_MS_MIN = 100;
const RESTART_DELAY_MS_MAX = 5000;
/** A member that ran this long was sound, so its death starts the count afresh. */
const SOUND_AFTER_MS = 10_000;
/** etcd waits several seconds for other nodes' watches to end. All that it acknowledged is on disk already. */
const STOP_GRACE_MS = 1000;
const LOG_BYTES_MAX = 8 * 1024 * 1024;
const LOG_CHECK_INTERVAL_MS = 60_000;

/**
 * The shell becomes etcd, and leaves behind a subshell that reads a pipe from the node. However the node dies,
 * the pipe closes, and the subshell kills the process group that the two have to themselves.
 */
const TETHER = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&- </dev/null';

export const hasMemberData = (directory: string): boolean => existsSync(join(directory, 'data/member/wal'));

/** Keeps the node's etcd member running for as long as the node does, and no longer. */
export class Supervisor {
  /** How many times in a row the member has died soon after starting. */
  earlyDeaths = 0;
  /** Whether the member left because the others have removed it. */
  wasRemoved = false;
  readonly #command: string[];
  readonly #logPath: string;
  readonly #pidPath: string;
  readonly #log: Logger;
  readonly #logChecks = setInterval(() => this.#rotateLog(), LOG_CHECK_INTERVAL_MS);
  #child: ChildProcess | undefined;
  #restart: NodeJS.Timeout | undefined;
  #stopping = false;

  constructor(executable: EtcdExecutable, directory: string, settings: MemberSettings, log: Logger) {
    this.#command = [executable.path, ...memberFlags(settings, join(directory, 'data'), executable.version)];
    this.#logPath = join(directory, 'etcd.log');
    this.#pidPath = join(directory, 'pid');
    this.#log = log;
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    this.#spawn();
  }

  /** What etcd last complained of, and where to read more. */
  get complaint(): string {
    return `${readFileSync(this.#logPath, 'utf8').trimEnd().split('\n').at(-1)?.slice(0, 500)} (see ${this.#logPath})`;
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    clearTimeout(this.#restart);
    clearInterval(this.#logChecks);
    const child = this.#child;
    if (child) {
      const impatience = setTimeout(() => child.kill('SIGKILL'), STOP_GRACE_MS);
      child.kill('SIGTERM');
      await once(child, 'close');
      clearTimeout(impatience);
    }
    rmSync(this.#pidPath, { force: true });
  }

  #spawn(): void {
    // Straight to a file: a pipe would fill, and block etcd, whenever the node is paused.
    const output = openSync(this.#logPath, 'a', 0o600);
    // Detached also from the terminal, whose Ctrl-C would stop etcd before the node has handed its work over.
    const child = spawn('/bin/sh', ['-c', TETHER, 'etcd', ...this.#command], {
      detached: true,
      stdio: ['pipe', output, output],
      env: ETCD_ENVIRONMENT,
    });
    closeSync(output);
    const startedAt = performance.now();
    this.#child = child;
    child.on('error', (error) => this.#log.error({ err: error }, 'could not run etcd'));
    child.on('close', (code, signal) => this.#exited(code ?? signal, performance.now() - startedAt));
    writeFileSync(this.#pidPath, `${child.pid}\n`);
  }

  #exited(cause: number | string | null, ranMs: number): void {
    this.#child = undefined;
    if (this.#stopping) return;
    // etcd ends with 0 by itself only when it learns of its removal.
    this.wasRemoved = cause === 0;
    if (this.wasRemoved) return;
    this.earlyDeaths = ranMs < SOUND_AFTER_MS ? this.earlyDeaths + 1 : 0;
    this.#log.warn({ cause, logFile: this.#logPath }, "this node's etcd member died; restarting it");
    const delayMs = Math.min(RESTART_DELAY_MS_MIN * 2 ** this.earlyDeaths, RESTART_DELAY_MS_MAX);
    this.#restart = setTimeout(() => this.#spawn(), delayMs);
  }

  async #rotateLog(): Promise<void> {
    try {
      if ((await stat(this.#logPath)).size < LOG_BYTES_MAX) return;
      await copyFile(this.#logPath, `${this.#logPath}.old`);
      await truncate(this.#logPath);
    } catch (error) {
      this.#log.warn({ err: error }, "could not rotate etcd's log");
    }
  }
}
