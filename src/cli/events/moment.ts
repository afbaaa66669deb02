import { Flags } from '@oclif/core';
import { Failure } from '../failure.js';
import { parseDuration, unquote } from '../units.js';

/** A point in the stream that `--since` or `--until` names: a whole second, unless a further field narrows it. */
export interface Moment {
  readonly seconds: number;
  /** With `seconds`, a cluster time. */
  readonly increment?: number;
  /** A wall time inside that second. */
  readonly wallMs?: number;
}

const UINT32_MAX = 2 ** 32 - 1;

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d([.,]\d+)?)?) ?(Z|UTC|[+-]\d\d:?\d\d)?)?$/i;
/** An event's `clusterTime` as this command and mongosh print it. */
const CLUSTER_TIME = /^\W*timestamp\W+(?:t\W+)?(\d+)\W+(?:i\W+)?(\d+)\W*$/i;

/** A cluster time counts seconds in 32 bits, so anything outside them is simply before or after all events. */
const atMs = (ms: number): Moment => ({
  seconds: Math.min(Math.max(Math.floor(ms / 1000), 0), UINT32_MAX),
  wallMs: ms,
});

function parseIsoTime(text: string): Moment | undefined {
  const [, day, time = '00:00', fraction, zone = ''] = ISO_TIME.exec(text) ?? [];
  const ms = Date.parse(`${day}T${time.replace(',', '.')}${zone.toUpperCase().replace('UTC', 'Z')}`);
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(ms) || new Date(`${day}`).toISOString().slice(0, 10) !== day) return undefined;
  return fraction ? atMs(ms) : { seconds: atMs(ms).seconds };
}

/** Reads `now`, `10m` (ago), `+10m` (from now), an ISO 8601 time (local, if it has no zone) or a cluster time. */
export function parseMoment(input: string, nowMs: number): Moment {
  const text = unquote(input);
  if (text.toLowerCase() === 'now') return atMs(nowMs);
  const [, seconds, increment] = CLUSTER_TIME.exec(text)?.map(Number) ?? [];
  if (seconds !== undefined && Math.max(seconds, increment ?? 0) <= UINT32_MAX) return { seconds, increment };
  const time = parseIsoTime(text);
  if (time) return time;
  if (/^\+[\d. ]+[a-z]/i.test(text)) return atMs(nowMs + parseDuration(text.slice(1)));
  if (/^-?[\d. ]+([a-z]|$)/i.test(text)) return atMs(nowMs - parseDuration(text.replace(/^-|\s+ago$/gi, '')));
  const forms = 'Write 10m for ten minutes ago, +10m for ten minutes from now, or a time such as 2026-03-01T09:30:00Z.';
  throw new Failure('usage', `"${text}" is not a time.`, forms);
}

export const momentFlag = Flags.custom<Moment>({
  helpValue: 'TIME',
  parse: async (text) => parseMoment(text, Date.now()),
});
