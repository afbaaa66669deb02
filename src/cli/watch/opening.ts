import { Admin } from '../admin/admin.js';
import { findConsumer } from '../admin/consumers.js';
import { FIRST_CONTACT_RETRY_MS, type Hosts } from '../client/hosts.js';
import type { Display } from '../delivery/display.js';
import { isOfStandby, readerOf, withReader } from '../events/token-parts.js';
import { isExclusive, type Job } from './job.js';
import type { PositionKeeper } from './positions/keeper.js';
import { type Circumstances, planRequest, type StreamRequest } from './request.js';
import { checkEnd, checkUnbroken, chooseStart, type Start } from './start.js';
import { ResumingStream } from './stream.js';

export interface OpeningSettings extends Job, Circumstances {
  readonly hosts: Hosts;
  readonly keeper: PositionKeeper;
  readonly display: Display;
  /** Awaited just before a stream is opened, so it may be called twice. */
  beforeOpening(request: StreamRequest): Promise<void>;
}

export interface Opened {
  readonly stream: ResumingStream;
  readonly start: Start;
  readonly request: StreamRequest;
}

/** Opens a watch's stream where the watch is to start. An exclusive consumer's is first waited for, however long. */
export async function openStream(settings: OpeningSettings): Promise<Opened> {
  const { flags } = settings;
  const start = await locate(settings);
  checkEnd(start, flags.until, performance.timeOrigin);
  const opened = isExclusive(flags) ? await openInTurn(settings, start) : await openAt(settings, start);
  try {
    checkUnbroken(opened.start, opened.stream.position, flags);
    return opened;
  } catch (error) {
    await opened.stream.close();
    throw error;
  }
}

async function locate(settings: OpeningSettings): Promise<Start> {
  const { flags, hosts, keeper } = settings;
  const { consumer: name } = flags;
  const saved = await keeper.read();
  const consumer = name
    ? await hosts.first(FIRST_CONTACT_RETRY_MS, ({ client }) => findConsumer(new Admin(client), name))
    : undefined;
  return chooseStart(settings, saved, consumer);
}

async function openAt(settings: OpeningSettings, start: Start): Promise<Opened> {
  const { flags, hosts, display } = settings;
  const request = planRequest(settings, start, settings);
  const show = (host: string | undefined, message: string) => {
    display.note(message);
    display.showHost(host);
  };
  await settings.beforeOpening(request);
  const stream = await ResumingStream.open(
    {
      hosts,
      request,
      retryForMs: flags['retry-for'],
      sendsHeartbeats: isExclusive(flags),
      onLost: (host, cause) => show(undefined, `Lost ${host} (${cause}). Reconnecting.`),
      onResumed: (host) => show(host, `Resumed on ${host}, with nothing missed.`),
    },
    start,
  );
  return { stream, start, request };
}

/** A saved token names the reader that saved it. Opening with that name would pass this watch off as that reader. */
const asReader = (start: Start, reader: string | undefined): Start =>
  'token' in start ? { ...start, token: withReader(start.token, reader) } : start;

async function openInTurn(settings: OpeningSettings, start: Start): Promise<Opened> {
  const { flags, display } = settings;
  const first = await openAt(settings, asReader(start, undefined));
  const { stream } = first;
  try {
    const hasWaited = isOfStandby(stream.position);
    if (hasWaited) display.note(`Standing by: the consumer ${flags.consumer} has another reader, or has just had one.`);
    while (isOfStandby(stream.position)) await stream.next(1);

    // The reader that was active may have moved the position since it was read.
    const latest = await locate(settings);
    if (!hasWaited && (latest.kind === 'consumer' || isSamePlace(start, latest))) return first;
    const resumed: Start = latest.kind === 'consumer' ? { kind: 'startAfter', token: latest.token } : latest;
    const second = await openAt(settings, asReader(resumed, readerOf(stream.position)));
    await stream.close();
    return { ...second, start: latest };
  } catch (error) {
    await stream.close();
    throw error;
  }
}

const isSamePlace = (a: Start, b: Start): boolean => 'token' in a && 'token' in b && a.token === b.token;
