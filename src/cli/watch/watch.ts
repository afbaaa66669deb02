import { unlessAborted, within } from '../client/deadline.js';
import { FIRST_CONTACT_RETRY_MS, Hosts } from '../client/hosts.js';
import type { Token } from '../events/token.js';
import { Failure } from '../failure.js';
import { describeScope, type Scope } from '../input/namespace.js';
import { writeToStdout } from '../output/stdout.js';
import { canRedraw } from '../output/terminal.js';
import { formatDuration } from '../units.js';
import { Bounds } from './bounds.js';
import { Cursor } from './cursor.js';
import { explain, invalidated, resumeCommand } from './explain.js';
import { Acknowledger } from './features/acknowledger.js';
import { SnapshotMeter } from './features/snapshot-meter.js';
import { followedBy } from './features/stage.js';
import type { OutputFile } from './files/output-file.js';
import { Patience } from './files/patience.js';
import { defaultPositionPath, PositionWriter } from './files/position-file.js';
import type { WatchFlags } from './flags.js';
import { type Output, plainOutput } from './output.js';
import { planRequest } from './request.js';
import { checkEnd, checkUnbroken, chooseStart, describeStart, readSaved, resumesFromSaved } from './start.js';
import { ResumingStream } from './stream.js';
import { describeAbsence, survey } from './survey.js';

/** How long an interrupted watch waits for a slow reader to take the batch that is being written. */
const DRAIN_MS_MAX = 2000;

export interface WatchSettings {
  readonly scope: Scope;
  readonly flags: WatchFlags;
  /** Under which positions are saved when `--checkpoint` names no file. */
  readonly dataDir: string;
  /** Whether a person reads stdout, rather than a program. */
  readonly isForReading: boolean;
  readonly interruption: AbortSignal;
  note(message: string): void;
  warn(message: string): void;
}

/** One run of `tesela watch`. Its saved position never passes an event that has not been written out. */
export class Watch {
  readonly #settings: WatchSettings;
  readonly #hosts: Hosts;
  #output: Output;
  #file: OutputFile | undefined;
  #stream: ResumingStream | undefined;
  #positions: PositionWriter | undefined;
  #acknowledger: Acknowledger | undefined;
  #savingLast: Promise<void> | undefined;
  /** After the last event that was written. */
  #written: Token | undefined;

  constructor(settings: WatchSettings) {
    this.#settings = settings;
    this.#hosts = new Hosts(settings.flags.uri, settings.interruption);
    this.#output = plainOutput(settings.note);
  }

  /** Resolves at the end that the flags set, or when the reader leaves. Any other end is a failure. */
  async run(): Promise<void> {
    const { scope, flags, interruption } = this.#settings;
    try {
      const { stream, bounds } = await this.#open();
      await this.#follow(stream, bounds);
      await this.#saveLast();
      this.#acknowledger?.check();
    } catch (error) {
      throw interruption.aborted ? this.#interrupted() : explain(error as Error, scope, flags);
    } finally {
      this.#output.close();
      await Promise.all([this.#saveLast(), this.#stream?.close()]).finally(() => this.#hosts.close());
      await this.#file?.close();
    }
  }

  /** The cluster is told only what is on disk here, so a consumer is never ahead of its job's file. */
  #saveLast(): Promise<void> {
    this.#savingLast ??= (async () => {
      await this.#positions?.close();
      if ((await this.#acknowledger?.close()) !== false) return;
      this.#settings.warn('The cluster did not take the last position, so the consumer will get some events again.');
    })();
    return this.#savingLast;
  }

  async #open(): Promise<{ stream: ResumingStream; bounds: Bounds }> {
    const { scope, flags, dataDir, isForReading, note, warn } = this.#settings;
    const hosts = this.#hosts;
    const file = flags.output ? await this.#claimFile(flags.output) : undefined;
    this.#file = file;
    const { clusterId, present, exists, keepsImages } = await hosts.first(FIRST_CONTACT_RETRY_MS, (link) =>
      survey(link.client, scope),
    );
    const path =
      file?.positionPath ?? flags.checkpoint ?? defaultPositionPath(dataDir, clusterId, followedBy(scope, flags));
    const saved = await (file ? file.readPosition(resumesFromSaved(flags)) : readSaved(path, flags));
    const start = chooseStart(scope, flags, saved);
    checkEnd(start, flags.until, performance.timeOrigin);

    const request = planRequest(scope, flags, start, { keepsImages, showsDiffs: isForReading && !file });
    const absence = exists
      ? undefined
      : await hosts.first(FIRST_CONTACT_RETRY_MS, (link) => describeAbsence(link.client, scope));
    const until =
      flags.until === 'now'
        ? await hosts.first(FIRST_CONTACT_RETRY_MS, (link) => Cursor.present(link, request))
        : flags.until;
    const bounds = new Bounds({ since: start.kind === 'since' ? start.moment : undefined, until, limit: flags.limit });
    const stream = await ResumingStream.open(
      {
        hosts,
        request,
        retryForMs: flags['retry-for'],
        onLost: (host, cause) => this.#showHost(undefined, `Lost ${host} (${cause}). Reconnecting.`),
        onResumed: (host) => this.#showHost(host, `Resumed on ${host}, with nothing missed.`),
      },
      start,
    );
    this.#stream = stream;
    checkUnbroken(start, stream.position, flags);
    this.#written = stream.position;
    if (flags.consumer) this.#acknowledger = new Acknowledger(flags.consumer, hosts, stream.position);
    await file?.open();
    await this.#startSaving(path, stream.position);
    if (file?.isTorn) note(`Removed the torn last line of ${file.path}.`);

    note(`Watching ${describeScope(scope)} on ${stream.host}, ${describeStart(start, flags, stream.position)}.`);
    for (const warning of [...(absence ? [absence] : []), ...request.warnings]) warn(warning);
    this.#output = await this.#openOutput(stream.host, present);
    return { stream, bounds };
  }

  async #claimFile(path: string): Promise<OutputFile> {
    const patience = new Patience(path, this.#settings.interruption, (message) => this.#output.note(message));
    return (await import('./files/output-file.js')).OutputFile.claim(path, patience);
  }

  /** Without a file of the user's choosing, a home that cannot be written is no reason not to watch. */
  async #startSaving(path: string, position: Token): Promise<void> {
    const { scope, flags, warn } = this.#settings;
    const positions = new PositionWriter(path, followedBy(scope, flags), this.#file, (token) =>
      this.#acknowledger?.advance(token),
    );
    try {
      await positions.open(position);
      this.#positions = positions;
    } catch (error) {
      if (flags.checkpoint || flags.output) throw error;
      warn(`${(error as Error).message}\n--resume-after will need a token.`);
    }
  }

  async #openOutput(host: string, present: Token): Promise<Output> {
    const { scope, flags, isForReading, note } = this.#settings;
    const divert = this.#file?.append.bind(this.#file);
    if (isForReading && canRedraw(process.stdout)) {
      // Whoever says where to stop wants to see all that comes before.
      const liveFrom = flags.limit || flags.until ? undefined : flags.snapshot ? '' : present;
      return (await import('./terminal/view.js')).openView({ subject: describeScope(scope), host, liveFrom, divert });
    }
    if (!isForReading || divert) return plainOutput(note, divert);
    const describe = (await import('./terminal/describe.js')).createDescriber(process.stdout);
    return plainOutput(note, (events) => writeToStdout(describe(events)));
  }

  async #follow(stream: ResumingStream, bounds: Bounds): Promise<void> {
    const { scope, flags } = this.#settings;
    const meter = new SnapshotMeter(scope, flags.partition?.of ?? 1, this.#output, () => this.#hosts.current?.client);
    meter.advance(stream.position);
    for (;;) {
      const before = stream.position;
      const { events, position, ending } = bounds.cut(await stream.next(bounds.remaining), before);
      if (events.length > 0 && !(await this.#write(events))) return;
      this.#written = position;
      (this.#positions ?? this.#acknowledger)?.advance(position);
      this.#acknowledger?.check();
      meter.advance(position);
      if (ending === 'invalidated') throw invalidated(scope, flags);
      if (ending === 'complete') return;
    }
  }

  /** Waits for a slow reader without limit, until the watch is interrupted. */
  async #write(events: Buffer[]): Promise<boolean> {
    const { interruption } = this.#settings;
    interruption.throwIfAborted();
    const writing = this.#output.write(events);
    return unlessAborted(writing, interruption).catch((error) => {
      if (!interruption.aborted) throw error;
      this.#output.note(`Waiting up to ${formatDuration(DRAIN_MS_MAX)} for the reader to take the last events.`);
      return within(DRAIN_MS_MAX, writing);
    });
  }

  #showHost(host: string | undefined, message: string): void {
    this.#output.note(message);
    this.#output.showHost(host);
  }

  #interrupted(): Failure {
    const { scope, flags } = this.#settings;
    if (!this.#written) return new Failure('interrupted', 'Interrupted.');
    const command = resumeCommand(scope, flags, this.#positions ? '--resume-after' : '--resume-after TOKEN');
    return new Failure(
      'interrupted',
      `Interrupted. The last resume token is ${this.#written}`,
      `Continue with ${command}.`,
    );
  }
}
