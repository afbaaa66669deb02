import { Args } from '@oclif/core';
import type { Document } from 'mongodb';
import { Failure } from '../failure.js';
import { formatDuration, formatExactSize, parseDuration, parseSize, unquote, wholeSeconds } from '../units.js';
import type { Retained } from './admin.js';

/** A duration, bytes, a count or the name of a mode. Null is `off`. */
export type Amount = number | string | null;

/** A `config` key, and the cluster parameter behind it. */
export interface Setting {
  readonly key: string;
  readonly summary: string;
  readonly unit: 'seconds' | 'milliseconds' | 'bytes' | 'count' | 'mode';
  readonly default: Amount;
  readonly parameter: string;
  /** What lowering it deletes. */
  readonly retains?: Retained;
  parse(text: string): Amount;
  fromParameter(value: Document): Amount;
  toParameter(amount: Amount): Document;
}

const parseSeconds = (text: string): number => wholeSeconds(parseDuration(text));

const RANGE_BYTES_MIN = 64 * 1024;

function parseRangeSize(text: string): number {
  const bytes = parseSize(text);
  if (bytes >= RANGE_BYTES_MIN) return bytes;
  throw new Failure('usage', `${text} is too small: a range is at least ${formatExactSize(RANGE_BYTES_MIN)}.`);
}

const TOPOLOGIES = ['router', 'replica-set'];

function parseTopology(text: string): string {
  const mode = unquote(text)
    .toLowerCase()
    .replace(/^replica[ _]?set$/, 'replica-set');
  if (TOPOLOGIES.includes(mode)) return mode;
  throw new Failure('usage', `There is no topology "${text}".`, `The topologies are ${TOPOLOGIES.join(' and ')}.`);
}

function parseReplicas(text: string): number {
  if (/^[1-9]$/.test(unquote(text))) return Number(unquote(text));
  throw new Failure('usage', `"${text}" is not a number of replicas.`, 'Give a whole number from 1 to 9.');
}

function parseSwitch(text: string): string {
  const word = unquote(text).toLowerCase();
  if (['on', 'true', 'yes'].includes(word)) return 'on';
  if (['off', 'false', 'no'].includes(word)) return 'off';
  throw new Failure('usage', `"${text}" is neither on nor off.`);
}

export const SETTINGS: readonly Setting[] = [
  {
    key: 'history-retention',
    summary: 'How long changes are kept, and so how far back a stream can resume.',
    unit: 'seconds',
    default: 24 * 60 * 60,
    parameter: 'teselaHistoryRetention',
    retains: 'history',
    parse: parseSeconds,
    fromParameter: (value) => value.seconds,
    toParameter: (seconds) => ({ seconds }),
  },
  {
    key: 'images',
    summary:
      'Whether collections keep each document as it was before and after a change, which live queries and undo need. A collection can override this with changeStreamPreAndPostImages.',
    unit: 'mode',
    default: 'off',
    parameter: 'teselaImages',
    parse: parseSwitch,
    fromParameter: (value) => (value.enabled ? 'on' : 'off'),
    toParameter: (mode) => ({ enabled: mode === 'on' }),
  },
  {
    key: 'image-retention',
    summary: 'How long those images are kept. With off, they are kept as long as history.',
    unit: 'seconds',
    default: null,
    parameter: 'changeStreamOptions',
    retains: 'images',
    parse: (text) => (unquote(text).toLowerCase() === 'off' ? null : parseSeconds(text)),
    fromParameter: ({ preAndPostImages: { expireAfterSeconds } }) =>
      expireAfterSeconds === 'off' ? null : expireAfterSeconds,
    toParameter: (seconds) => ({ preAndPostImages: { expireAfterSeconds: seconds ?? 'off' } }),
  },
  {
    key: 'consumer-retention',
    summary: 'The longest that changes are kept for a consumer that has not read them.',
    unit: 'seconds',
    default: 7 * 24 * 60 * 60,
    parameter: 'teselaConsumerRetention',
    retains: 'consumers',
    parse: parseSeconds,
    fromParameter: (value) => value.seconds,
    toParameter: (seconds) => ({ seconds }),
  },
  {
    key: 'range-size',
    summary: 'The size past which a range splits by itself.',
    unit: 'bytes',
    default: 64 * 1024 * 1024,
    parameter: 'teselaRangeSize',
    parse: parseRangeSize,
    fromParameter: (value) => value.bytes,
    toParameter: (bytes) => ({ bytes }),
  },
  {
    key: 'replicas',
    summary: 'How many nodes keep each range and each segment of history.',
    unit: 'count',
    default: 3,
    parameter: 'teselaReplicas',
    parse: parseReplicas,
    fromParameter: (value) => value.count,
    toParameter: (count) => ({ count }),
  },
  {
    key: 'balancer',
    summary:
      'Whether the cluster replaces lost replicas, spreads replicas and leaders over its nodes, and splits or merges ranges to suit the load.',
    unit: 'mode',
    default: 'on',
    parameter: 'teselaBalancer',
    parse: parseSwitch,
    fromParameter: (value) => (value.enabled ? 'on' : 'off'),
    toParameter: (mode) => ({ enabled: mode === 'on' }),
  },
  {
    key: 'repair-after',
    summary: 'How long a node may be down before its replicas are made again elsewhere.',
    unit: 'seconds',
    default: 30,
    parameter: 'teselaRepairAfter',
    parse: parseSeconds,
    fromParameter: (value) => value.seconds,
    toParameter: (seconds) => ({ seconds }),
  },
  {
    key: 'slow-op',
    summary: 'A command that takes this long is logged, with its query plan. With off, none is logged.',
    unit: 'milliseconds',
    default: 100,
    parameter: 'teselaSlowOperation',
    parse: (text) => (unquote(text).toLowerCase() === 'off' ? null : parseDuration(text)),
    fromParameter: ({ milliseconds }) => (milliseconds === 'off' ? null : milliseconds),
    toParameter: (milliseconds) => ({ milliseconds: milliseconds ?? 'off' }),
  },
  {
    key: 'topology',
    summary:
      'How nodes present themselves to new clients: as a router, or as a replica-set for connectors that refuse a router.',
    unit: 'mode',
    default: 'router',
    parameter: 'teselaTopology',
    parse: parseTopology,
    fromParameter: (value) => value.mode,
    toParameter: (mode) => ({ mode }),
  },
];

export const settingArg = Args.custom<Setting>({
  description: `One of ${SETTINGS.map(({ key }) => key).join(', ')}.`,
  ignoreStdin: true,
  async parse(text) {
    const key = unquote(text).toLowerCase().replaceAll('_', '-');
    const setting = SETTINGS.find((known) => known.key === key);
    if (setting) return setting;
    const problem = `There is no setting "${text}".`;
    throw new Failure('usage', problem, `The settings are ${SETTINGS.map((known) => known.key).join(', ')}.`);
  },
});

export function amountOf(setting: Setting, parameters: Map<string, Document>): Amount {
  const value = parameters.get(setting.parameter);
  if (value) return setting.fromParameter(value);
  throw new Failure('failed', `The cluster has no ${setting.parameter}.`, 'Check that --uri names a Tesela node.');
}

/** As `config set` takes it. */
export function formatAmount({ unit }: Setting, amount: Amount): string {
  if (typeof amount !== 'number') return amount ?? 'off';
  if (unit === 'count') return String(amount);
  if (unit === 'milliseconds') return formatDuration(amount);
  return unit === 'seconds' ? formatDuration(amount * 1000) : formatExactSize(amount);
}

export type SettingResult = { key: string; value: string; default: string } & Partial<Record<Setting['unit'], Amount>>;

export const toResult = (setting: Setting, amount: Amount): SettingResult => ({
  key: setting.key,
  value: formatAmount(setting, amount),
  [setting.unit]: amount,
  default: formatAmount(setting, setting.default),
});
