import type { Hosts } from '../client/hosts.js';
import type { Destination } from '../delivery/destination.js';
import { DiskRetry } from '../delivery/destinations/file/disk-retry.js';
import type { OutputFile } from '../delivery/destinations/file/output-file.js';
import { stdoutDestination } from '../delivery/destinations/stdout.js';
import { type Display, plainDisplay } from '../delivery/display.js';
import { toJsonLines } from '../ejson/write.js';
import type { Token } from '../events/token.js';
import { describeScope } from '../input/namespace.js';
import { canRedraw } from '../output/terminal.js';
import type { DestinationUrl } from './destination-url.js';
import { describesWholeSet } from './job.js';
import type { MirrorJob } from './mirror.js';

/** Where a watch's events go, and where it says how it is doing. */
export interface Outlet {
  readonly destination: Destination;
  readonly display: Display;
  /** The destination, if it is the file of `--output`. */
  readonly file?: OutputFile;
}

export interface OutletSettings extends MirrorJob {
  readonly hosts: Hosts;
  /** Whether a person reads the events on stdout, rather than a program. */
  readonly isForReading: boolean;
  /** Tokens from here on are of changes made since the watch began. */
  readonly present: Token;
  note(message: string): void;
}

/** Each destination is imported only when it is chosen, so that no watch waits for the libraries of the others. */
export async function chooseOutlet(settings: OutletSettings): Promise<Outlet> {
  const { scope, flags, hosts, isForReading, present, note } = settings;
  if (isForReading && canRedraw(process.stdout)) {
    if (describesWholeSet(flags)) {
      const { openLiveView } = await import('../delivery/destinations/terminal/live-view.js');
      return openLiveView(scope, hosts.current?.host);
    }
    // With --limit or --until, the user wants to see every event, so bursts are never folded.
    const liveFrom = flags.limit || flags.until ? undefined : flags.snapshot ? '' : present;
    const { openView } = await import('../delivery/destinations/terminal/view.js');
    return openView({ subject: describeScope(scope), host: hosts.current?.host, liveFrom });
  }
  const display = plainDisplay(note);
  const makeRoom = () => (process.stdout.isTTY || flags.exec ? display.showProgress(undefined) : undefined);
  if (flags.output) {
    const { OutputFile } = await import('../delivery/destinations/file/output-file.js');
    const file = await OutputFile.claim(flags.output, new DiskRetry(flags.output, hosts.signal, display.note));
    return { destination: file, display, file };
  }
  if (flags.exec) {
    const { ExecDestination } = await import('../delivery/destinations/exec.js');
    const destination = new ExecDestination({ command: flags.exec, timeoutMs: flags.timeout, beforeRun: makeRoom });
    return { destination, display };
  }
  if (flags.to) return { destination: await destinationAt(flags.to, settings), display };
  const format = isForReading
    ? (await import('../delivery/destinations/terminal/describe.js')).createDescriber(process.stdout)
    : toJsonLines;
  const destination = stdoutDestination((events) => {
    makeRoom();
    return format(events);
  });
  return { destination, display };
}

async function destinationAt(target: DestinationUrl, settings: OutletSettings): Promise<Destination> {
  const { flags } = settings;
  if (target.kind !== 'webhook') return (await import('./mirror.js')).mirrorAt(target, settings);
  const { readSigningKey, WebhookDestination } = await import('../delivery/destinations/webhook.js');
  const signingKey = flags['secret-file'] ? await readSigningKey(flags['secret-file']) : undefined;
  return new WebhookDestination({ url: new URL(target.url), signingKey, timeoutMs: flags.timeout });
}
