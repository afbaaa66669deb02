import type { Hosts } from '../../client/hosts.js';
import { openDestination } from '../../delivery/delivery.js';
import type { Token } from '../../events/token.js';
import { isDelivering, type Job, selectionOf, streamOf } from '../job.js';
import type { Outlet } from '../outlet.js';
import { Acknowledger } from './acknowledger.js';
import type { DefaultFiles } from './default-files.js';
import { type Saved, savedByDefault, savedInCheckpoint, savedInOutput } from './saved.js';
import { PositionWriter } from './writer.js';

export interface KeeperSettings extends Job, Outlet {
  readonly hosts: Hosts;
  readonly defaultFiles: DefaultFiles;
  warn(message: string): void;
}

/**
 * Keeps a watch's position: in the destination, in a file, with a consumer, or in a file and then with a consumer. The
 * cluster is told only what is safe elsewhere, so a consumer is never ahead of its job's file or database.
 */
export class PositionKeeper {
  readonly #settings: KeeperSettings;
  /** Undefined if the destination or a consumer alone keeps the position. */
  readonly #path: string | undefined;
  readonly #isDefaultFile: boolean;
  #writer: PositionWriter | undefined;
  #acknowledger: Acknowledger | undefined;
  #closing: Promise<void> | undefined;
  /** Whether a bare `--resume-after` would continue from this watch's position. */
  isKept = true;

  constructor(settings: KeeperSettings) {
    const { flags, destination, file, defaultFiles } = settings;
    const named = file?.positionPath ?? flags.checkpoint;
    this.#settings = settings;
    this.#isDefaultFile = !named && flags.consumer === undefined && !destination.isTransactional;
    this.#path = this.#isDefaultFile ? defaultFiles.own : named;
  }

  /** The file that the watch continues from although no flag names it. */
  get unnamedPath(): string | undefined {
    return this.#isDefaultFile && isDelivering(this.#settings.flags) ? this.#path : undefined;
  }

  /** What an earlier run saved, other than with a consumer. */
  async read(): Promise<Saved | undefined> {
    const settings = this.#settings;
    const { flags, destination, display, file, defaultFiles, hosts } = settings;
    if (file) return savedInOutput(file, settings);
    if (flags.checkpoint) return savedInCheckpoint(flags.checkpoint, settings);
    if (this.#isDefaultFile) return savedByDefault(defaultFiles, settings);
    const triesMax = flags['dead-letter'] ? undefined : flags.retries;
    const token = await openDestination(destination, { triesMax, signal: hosts.signal, note: display.note });
    return token === undefined ? undefined : { token, source: `the position in ${destination.name}` };
  }

  /** Saves the first position. For a watch that only prints, a home that cannot be written is no reason to fail. */
  async open(position: Token, saved: Saved | undefined): Promise<void> {
    const { flags, line, file, hosts, warn } = this.#settings;
    if (flags.consumer) this.#acknowledger = new Acknowledger(flags.consumer, hosts, position);
    if (!this.#path) return;
    const began = saved?.began ?? line.began;
    const header = { namespace: streamOf(this.#settings), selection: selectionOf(flags), began };
    const writer = new PositionWriter(this.#path, header, file, (token) => this.#acknowledger?.advance(token));
    try {
      await writer.open(position);
      this.#writer = writer;
    } catch (error) {
      if (!this.#isDefaultFile || isDelivering(flags)) throw error;
      this.isKept = false;
      warn(`${(error as Error).message}\n--resume-after will need a token.`);
    }
  }

  /** Call it only once everything before the position has been delivered. Throws if an earlier one was not saved. */
  advance(position: Token): void {
    (this.#writer ?? this.#acknowledger)?.advance(position);
    this.check();
  }

  /** Throws if the cluster has refused a position. */
  check(): void {
    this.#acknowledger?.check();
  }

  /** Resolves once the last position is saved. */
  close(): Promise<void> {
    this.#closing ??= (async () => {
      await this.#writer?.close();
      if ((await this.#acknowledger?.close()) !== false) return;
      this.#settings.warn(
        'The last position could not be saved in the cluster, so the consumer will get some events again.',
      );
    })();
    return this.#closing;
  }
}
