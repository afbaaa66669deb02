import { setTimeout as sleep } from 'node:timers/promises';
import { tuneHeap } from '../../daemon/system/heap.js';
import { Admin } from '../admin/admin.js';
import { findConsumer } from '../admin/consumers.js';
import { FIRST_CONTACT_RETRY_MS, Hosts, type Link } from '../client/hosts.js';
import { DeadLetterFile } from '../delivery/dead-letter-file.js';
import { deliver } from '../delivery/delivery.js';
import { type Batch, Displaced } from '../delivery/destination.js';
import { ReaderGone } from '../delivery/destinations/stdout.js';
import { DeliveryMeter } from '../delivery/meter.js';
import type { Token } from '../events/token.js';
import { readerOf } from '../events/token-parts.js';
import { Failure } from '../failure.js';
import { describeScope } from '../input/namespace.js';
import { formatCount } from '../units.js';
import { Bounds } from './bounds.js';
import { Cursor } from './cursor.js';
import { explain, invalidated, overtaken } from './explain.js';
import { describesWholeSet, isDelivering, isExclusive, isToDatabase, type Job } from './job.js';
import { openStream } from './opening.js';
import { chooseOutlet, type Outlet } from './outlet.js';
import { DefaultFiles } from './positions/default-files.js';
import { PositionKeeper } from './positions/keeper.js';
import type { StreamRequest } from './request.js';
import { SnapshotMeter } from './snapshot-meter.js';
import { BoundedSource } from './source.js';
import { describeStart } from './start.js';
import type { ResumingStream } from './stream.js';
import { describeAbsence, type Survey, survey } from './survey.js';
import { checkUsage } from './usage.js';

/** Before a watch that has lost its consumer asks for it again. */
const DISPLACED_PAUSE_MS = 250;

export interface WatchSettings extends Job {
  /** Under which positions are saved when no flag says where. */
  readonly dataDir: string;
  /** Whether a person reads the events on stdout, rather than a program. */
  readonly isForReading: boolean;
  readonly interruption: AbortSignal;
  note(message: string): void;
  warn(message: string): void;
}

/** Resolves at the end that the flags set, or when the reader of stdout leaves. Any other end is a failure. */
export async function watch(settings: WatchSettings): Promise<void> {
  checkUsage(settings);
  // As in a node, events outlive a collection while their batch is sent, and are garbage soon after.
  tuneHeap();
  for (;;) {
    try {
      return await new Watch(settings).run();
    } catch (error) {
      if (!(error instanceof Displaced && isExclusive(settings.flags))) throw error;
      settings.note(error.message);
      await sleep(DISPLACED_PAUSE_MS);
    }
  }
}

/** One stream and its delivery. The saved position never passes an event that has not been delivered. */
class Watch {
  readonly #settings: WatchSettings;
  readonly #hosts: Hosts;
  /** For questions that are asked while a batch is being tried. */
  readonly #sideHosts: Hosts;
  #outlet: Outlet | undefined;
  #keeper: PositionKeeper | undefined;
  #stream: ResumingStream | undefined;
  /** After the last event that was delivered. */
  #delivered: Token | undefined;

  constructor(settings: WatchSettings) {
    this.#settings = settings;
    this.#hosts = new Hosts(settings.flags.uri, settings.interruption);
    this.#sideHosts = new Hosts(settings.flags.uri, settings.interruption);
  }

  async run(): Promise<void> {
    const settings = this.#settings;
    try {
      const cluster = await this.#ask(({ client }) => survey(client, settings.scope));
      const outlet = await chooseOutlet({ ...settings, ...cluster, hosts: this.#hosts, sideHosts: this.#sideHosts });
      this.#outlet = outlet;
      const defaultFiles = new DefaultFiles(settings.dataDir, cluster, settings);
      const keeper = new PositionKeeper({ ...settings, ...outlet, hosts: this.#hosts, defaultFiles });
      this.#keeper = keeper;
      await this.#follow(cluster, outlet, keeper);
    } catch (error) {
      if (error instanceof ReaderGone) return;
      throw settings.interruption.aborted ? this.#interrupted() : this.#explain(error as Error);
    } finally {
      await this.#close();
    }
  }

  async #follow(cluster: Survey, outlet: Outlet, keeper: PositionKeeper): Promise<void> {
    const settings = this.#settings;
    const { flags, interruption } = settings;
    const { destination, display } = outlet;
    const deadLetters = flags['dead-letter'] ? await DeadLetterFile.open(flags['dead-letter']) : undefined;
    const { source, announce } = await this.#open(cluster, outlet, keeper);
    const meter = new DeliveryMeter();
    const showProgress = this.#progressOf(outlet, meter);
    await deliver({
      source,
      destination,
      deadLetters,
      batchEventsMax: flags.batch,
      triesMax: flags.retries,
      signal: interruption,
      note: display.note,
      beforeRetry: () => this.#checkStillActive(source.start),
      onDelivered: (batch) => {
        // The first batch holds only the start. From then on, a watch that is killed starts there again.
        if (!this.#delivered) announce();
        this.#delivered = batch.position;
        keeper.advance(batch.position);
        showProgress(batch);
      },
    });
    await keeper.close();
    keeper.check();
    if (isDelivering(flags)) display.note(`Delivered ${formatCount(meter.count, 'event')} to ${destination.name}.`);
    if (source.isInvalidated) throw invalidated(settings);
  }

  async #open(cluster: Survey, { destination, display, file }: Outlet, keeper: PositionKeeper) {
    const settings = this.#settings;
    const { scope, flags, isForReading, warn } = settings;
    const absence = cluster.exists ? undefined : await this.#ask(({ client }) => describeAbsence(client, scope));
    let until = flags.until === 'now' ? undefined : flags.until;
    const beforeOpening = async (request: StreamRequest) => {
      if (flags.until === 'now') until = await this.#ask((link) => Cursor.present(link, request));
    };
    const circumstances = { lacksImages: cluster.lacksImages, showsDiffs: isForReading && !describesWholeSet(flags) };
    const hosts = this.#hosts;
    const { stream, start, request } = await openStream({
      ...settings,
      ...circumstances,
      hosts,
      keeper,
      display,
      beforeOpening,
    });
    this.#stream = stream;
    await file?.trim();
    const saved = 'saved' in start ? start.saved : undefined;
    await keeper.open(stream.position, saved);
    if (file?.isTorn) display.note(`Removed the torn last line of ${file.path}.`);

    const where = `${describeScope(scope)} on ${stream.host}, ${describeStart(start, flags, stream.position)}`;
    const announce = () => {
      display.showHost(stream.host);
      display.note(`Watching ${where}${isDelivering(flags) ? `, for ${destination.name}` : ''}.`);
      for (const warning of [saved?.warning, absence, ...request.warnings]) if (warning) warn(warning);
    };

    const bounds = new Bounds({ since: start.kind === 'since' ? start.moment : undefined, until, limit: flags.limit });
    const source = new BoundedSource(stream, bounds, destination.isTransactional, (error) => this.#explain(error));
    return { source, announce };
  }

  /** A snapshot's bar, or else the rate and the lag. A log is not told again and again that nothing is happening. */
  #progressOf({ display }: Outlet, meter: DeliveryMeter): (batch: Batch) => void {
    const { scope, flags, isForReading } = this.#settings;
    // The size of a collection says nothing of how many of its documents a live query will find.
    const countingClient = () => (flags.live ? undefined : this.#hosts.current?.client);
    const snapshot = new SnapshotMeter(scope, flags.partition?.of ?? 1, display, countingClient);
    const showsTable = isForReading && describesWholeSet(flags);
    const isMetered = isDelivering(flags) || flags.output !== undefined;
    return (batch) => {
      if (!showsTable) snapshot.advance(batch.position);
      if (!isMetered) return;
      meter.add(batch);
      if (!snapshot.isUnderWay && (process.stderr.isTTY || !meter.isIdle)) display.showProgress(meter.describe());
    };
  }

  /** A watch that is retrying a batch reads nothing, so its stream would not tell it of a takeover or a seek. */
  async #checkStillActive(start: Token): Promise<void> {
    const { consumer: name } = this.#settings.flags;
    if (!name) return;
    const finding = this.#sideHosts.first(0, ({ client }) => findConsumer(new Admin(client), name));
    const consumer = await finding.catch(() => undefined);
    if (consumer && readerOf(consumer.token) !== readerOf(start)) throw overtaken(this.#settings);
  }

  #ask<Result>(question: (link: Link) => Promise<Result>): Promise<Result> {
    return this.#hosts.first(FIRST_CONTACT_RETRY_MS, question);
  }

  #explain(error: Error): Error {
    return explain(error, this.#settings, this.#keeper?.unnamedPath);
  }

  #interrupted(): Failure {
    if (!this.#delivered) return new Failure('interrupted', 'Interrupted.');
    const { flags, line } = this.#settings;
    const resume = { flag: 'resume-after', value: this.#keeper?.isKept ? undefined : this.#delivered };
    return new Failure(
      'interrupted',
      `Interrupted. The last resume token is ${this.#delivered}`,
      `Continue with ${isToDatabase(flags) ? line.unchanged : line.startingWith(resume)}.`,
    );
  }

  /** The last position is saved before the stream is closed, which is what lets a standby take over. */
  async #close(): Promise<void> {
    this.#outlet?.display.close();
    try {
      await this.#keeper?.close();
    } finally {
      await this.#stream?.close();
      await Promise.all([this.#hosts.close(), this.#sideHosts.close()]);
      await this.#outlet?.destination.close?.();
    }
  }
}
