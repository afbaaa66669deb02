import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { copyFile, rm, stat, truncate } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Logger } from 'pino';
import { syncDirectory } from '../../engine/base/files.js';
import { ETCD_ENVIRONMENT, type EtcdExecutable } from './executable.js';
import { diagnose, hasMemberData, type MemberFault } from './member-fault.js';
import { type Beginning, type MemberSettings, memberFlags } from './member-flags.js';

const RESTART_DELAY_MS_MIN = 100;
const RESTART_DELAY_MS_MAX = 5000;
/** A member that ran this long is sound, so its next death starts the count afresh. */
const SOUND_AFTER_MS = 10_000;
/** A joining member dies if it asks a voter that has yet to hear of it, so a few deaths in a row mean nothing. */
const EARLY_DEATHS_MAX = 4;
/** etcd waits several seconds for other nodes' watches to end. All that it acknowledged is on disk already. */
const STOP_GRACE_MS = 1000;
const LOG_BYTES_MAX = 8 * 1024 * 1024;
const INSPECTION_INTERVAL_MS = 1000;

/**
 * The shell becomes etcd, and leaves behind a subshell that reads a pipe from the node. However the node dies,
 * the pipe closes, and the subshell kills the process group that the two have to themselves.
 */
const TETHER = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&- </dev/null';

/**
 * Keeps the node's etcd member running for as long as the node does, and no longer. A member that has lost its data is
 * never run again: it has forgotten its votes, and the writes that it acknowledged.
 */
export class Supervisor {
  readonly #logPath: string;
  readonly #pidPath: string;
  #child: ChildProcess | undefined;
  #restart: NodeJS.Timeout | undefined;
  #inspections: NodeJS.Timeout | undefined;
  #isClosed = false;
  #hadData = false;
  #startedAt = 0;
  #earlyDeaths = 0;
  #lastFault: MemberFault | undefined;
  #trusted: string | undefined;
  #lastInspectionFailure = '';

  constructor(
    private readonly executable: EtcdExecutable,
    readonly directory: string,
    private readonly settings: MemberSettings,
    private readonly log: Logger,
  ) {
    this.#logPath = join(directory, 'etcd.log');
    this.#pidPath = join(directory, 'pid');
  }

  /** Whether there is a member, running or not. */
  get hasMember(): boolean {
    return this.#child !== undefined || this.#restart !== undefined || hasMemberData(this.directory);
  }

  /** Why the member keeps dying, if it does. */
  get fault(): MemberFault | undefined {
    return this.#earlyDeaths >= EARLY_DEATHS_MAX ? this.#lastFault : undefined;
  }

  /** The authorities that the running member trusts. etcd reads them only when it starts. */
  get trusted(): string | undefined {
    return this.#child && this.#trusted;
  }

  /** Runs the member whose data is there, unless it is running. */
  resume(): void {
    if (this.#child) return;
    this.#hadData = true;
    this.#spawn();
  }

  /** Runs a new member, from an empty directory. */
  async begin(beginning: Beginning): Promise<void> {
    const data = join(this.directory, 'data');
    await rm(data, { recursive: true, force: true });
    // etcd syncs its files, but not the folders that lead to them.
    mkdirSync(join(data, 'member'), { recursive: true, mode: 0o700 });
    for (const parent of [data, this.directory, dirname(this.directory)]) syncDirectory(parent);
    this.#hadData = false;
    this.#spawn(beginning);
  }

  /** Has the member read its authorities again. It is killed, since a gentle stop would keep it away for longer. */
  async restart(): Promise<void> {
    await this.#stop(0);
    if (hasMemberData(this.directory)) this.resume();
  }

  /** For a member that the others have removed. */
  async discard(): Promise<void> {
    await this.#stop();
    await rm(join(this.directory, 'data'), { recursive: true, force: true });
    this.#earlyDeaths = 0;
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#stop();
  }

  async #stop(graceMs = STOP_GRACE_MS): Promise<void> {
    const child = this.#child;
    clearTimeout(this.#restart);
    clearInterval(this.#inspections);
    this.#child = this.#restart = undefined;
    if (child) {
      const impatience = setTimeout(() => child.kill('SIGKILL'), graceMs);
      child.kill('SIGTERM');
      await once(child, 'close');
      clearTimeout(impatience);
    }
    await rm(this.#pidPath, { force: true });
  }

  #spawn(beginning?: Beginning): void {
    if (this.#isClosed) return;
    const { executable, directory, settings } = this;
    const flags = memberFlags(settings, beginning, join(directory, 'data'), executable.version);
    this.#startedAt = performance.now();
    try {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      this.#trusted = readFileSync(settings.files.ca, 'utf8');
      // Straight to a file: a pipe would fill, and block etcd, whenever the node is paused.
      const output = openSync(this.#logPath, 'a', 0o600);
      const logStart = fstatSync(output).size;
      // Detached also from the terminal, whose Ctrl-C would stop etcd before the node has handed its work over.
      const child = spawn('/bin/sh', ['-c', TETHER, 'etcd', executable.path, ...flags], {
        detached: true,
        stdio: ['pipe', output, output],
        env: ETCD_ENVIRONMENT,
      });
      closeSync(output);
      this.#child = child;
      this.#inspections = setInterval(() => this.#inspect().catch(this.#logInspection), INSPECTION_INTERVAL_MS);
      child.on('error', (error) => this.log.error({ err: error }, 'could not run etcd'));
      child.on('close', (code, signal) => {
        if (child === this.#child) this.#died(diagnose(directory, this.#logPath, logStart, code ?? String(signal)));
      });
      writeFileSync(this.#pidPath, `${child.pid}\n`);
    } catch (error) {
      // The pid file is a courtesy, which a full disk must not turn into a failure.
      if (!this.#child) this.#died({ cause: (error as Error).message, isDamage: false });
    }
  }

  #died(fault: MemberFault): void {
    clearInterval(this.#inspections);
    this.#child = undefined;
    this.#lastFault = fault;
    this.log.warn({ cause: fault.cause }, "this node's etcd member died");
    const delayMs = Math.min(RESTART_DELAY_MS_MIN * 2 ** this.#earlyDeaths++, RESTART_DELAY_MS_MAX);
    this.#restart = setTimeout(() => {
      this.#restart = undefined;
      if (hasMemberData(this.directory)) this.resume();
    }, delayMs);
  }

  readonly #logInspection = ({ message: reason }: Error): void => {
    if (reason !== this.#lastInspectionFailure) this.log.warn({ reason }, "could not inspect etcd's files");
    this.#lastInspectionFailure = reason;
  };

  async #inspect(): Promise<void> {
    if (performance.now() - this.#startedAt > SOUND_AFTER_MS) this.#earlyDeaths = 0;
    // It would go on acknowledging writes into files that no longer have names.
    if (hasMemberData(this.directory)) this.#hadData = true;
    else if (this.#hadData) this.#child?.kill('SIGKILL');
    if ((await stat(this.#logPath)).size < LOG_BYTES_MAX) return;
    await copyFile(this.#logPath, `${this.#logPath}.old`).finally(() => truncate(this.#logPath));
  }
}
