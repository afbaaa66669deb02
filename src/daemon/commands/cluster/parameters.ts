import { Doc, type Fields } from '../../../engine/base/bson/document.js';
import { formatValue } from '../../../engine/base/bson/format.js';
import { wholeNumber } from '../../../engine/base/bson/numbers.js';
import { integer, isArray, type Value } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { SLOW_OPERATION_MS } from '../../../engine/base/limits.js';
import { type Settings, TOPOLOGIES } from '../../../engine/storage/journal/record.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

const RANGE_BYTES_MIN = 64 * 1024;
const REPLICAS_MAX = 9;
/** A century, which keeps milliseconds exact. */
const RETENTION_SECONDS_MAX = 100 * 365 * 24 * 60 * 60;

interface Parameter {
  show(settings: Settings): Fields;
  parse(value: Value | undefined): Partial<Settings>;
}

const PARAMETERS = new Map<string, Parameter>([
  [
    'changeStreamOptions',
    {
      show: ({ imageRetentionSeconds: seconds }) => ({
        preAndPostImages: Doc.from({ expireAfterSeconds: seconds === null ? 'off' : integer(seconds) }),
      }),
      parse(value) {
        const expiry = onlyField(onlyField(value, 'preAndPostImages'), 'expireAfterSeconds');
        return {
          imageRetentionSeconds:
            expiry === 'off' ? null : bounded(expiry, 'expireAfterSeconds', 1, RETENTION_SECONDS_MAX),
        };
      },
    },
  ],
  [
    'teselaConsumerRetention',
    {
      show: (settings) => ({ seconds: integer(settings.consumerRetentionSeconds) }),
      parse: (value) => ({
        consumerRetentionSeconds: bounded(onlyField(value, 'seconds'), 'seconds', 1, RETENTION_SECONDS_MAX),
      }),
    },
  ],
  [
    'teselaHistoryRetention',
    {
      show: (settings) => ({ seconds: integer(settings.historyRetentionSeconds) }),
      parse: (value) => ({
        historyRetentionSeconds: bounded(onlyField(value, 'seconds'), 'seconds', 1, RETENTION_SECONDS_MAX),
      }),
    },
  ],
  [
    'teselaImages',
    {
      show: ({ keepsImages = false }) => ({ enabled: keepsImages }),
      parse: (value) => ({ keepsImages: isEnabled(value) }),
    },
  ],
  [
    'teselaRangeSize',
    {
      show: (settings) => ({ bytes: integer(settings.rangeBytesMax) }),
      parse: (value) => ({
        rangeBytesMax: bounded(onlyField(value, 'bytes'), 'bytes', RANGE_BYTES_MIN, Number.MAX_SAFE_INTEGER),
      }),
    },
  ],
  [
    'teselaReplicas',
    {
      show: (settings) => ({ count: settings.replicas }),
      parse: (value) => ({ replicas: bounded(onlyField(value, 'count'), 'count', 1, REPLICAS_MAX) }),
    },
  ],
  [
    'teselaBalancer',
    {
      show: (settings) => ({ enabled: settings.balances }),
      parse: (value) => ({ balances: isEnabled(value) }),
    },
  ],
  [
    'teselaRepairAfter',
    {
      show: (settings) => ({ seconds: integer(settings.repairAfterSeconds) }),
      parse: (value) => ({
        repairAfterSeconds: bounded(onlyField(value, 'seconds'), 'seconds', 1, RETENTION_SECONDS_MAX),
      }),
    },
  ],
  [
    'teselaSlowOperation',
    {
      show: ({ slowOperationMs: ms = SLOW_OPERATION_MS }) => ({ milliseconds: ms === null ? 'off' : integer(ms) }),
      parse(value) {
        const ms = onlyField(value, 'milliseconds');
        return { slowOperationMs: ms === 'off' ? null : bounded(ms, 'milliseconds', 0, Number.MAX_SAFE_INTEGER) };
      },
    },
  ],
  [
    'teselaTopology',
    {
      show: ({ topology = 'router' }) => ({ mode: topology }),
      parse(value) {
        const mode = onlyField(value, 'mode');
        const topology = TOPOLOGIES.find((known) => known === mode);
        if (topology) return { topology };
        throw new CommandError('BadValue', `mode must be ${TOPOLOGIES.join(' or ')}, not ${formatValue(mode)}`);
      },
    },
  ],
]);

export const getClusterParameter: WireCommand = {
  privileges: onCluster('getClusterParameter'),
  adminOnly: true,
  async run({ fields, argument, core, operation }) {
    fields.finish();
    const names = argument === '*' ? [...PARAMETERS.keys()] : isArray(argument) ? argument : [argument];
    await operation.wait(core.barrier());
    return {
      clusterParameters: names.map((name) =>
        Doc.from({ _id: name, ...parameterNamed(name).show(core.state.head.settings) }),
      ),
    };
  },
};

export const setClusterParameter: WireCommand = {
  privileges: onCluster('setClusterParameter'),
  adminOnly: true,
  async run({ fields, argument, core, operation }) {
    fields.finish();
    const [field, extra] = argument instanceof Doc ? argument.fields : [];
    if (!field || extra) {
      throw new CommandError('InvalidOptions', 'setClusterParameter takes a document with exactly one parameter');
    }
    await operation.wait(
      core.writer.control({ kind: 'configure', settings: parameterNamed(field[0]).parse(field[1]) }),
    );
    return {};
  },
};

function parameterNamed(name: Value | undefined): Parameter {
  const parameter = typeof name === 'string' && PARAMETERS.get(name);
  if (parameter) return parameter;
  throw new CommandError(
    'NoSuchKey',
    `Unknown cluster parameter ${formatValue(name)}. There are: ${[...PARAMETERS.keys()].join(', ')}`,
  );
}

function onlyField(value: Value | undefined, name: string): Value | undefined {
  if (value instanceof Doc && value.fields.length === 1 && value.get(name) !== undefined) return value.get(name);
  throw new CommandError('BadValue', `Expected a document with just the field ${name}, not ${formatValue(value)}`);
}

function isEnabled(value: Value | undefined): boolean {
  const enabled = onlyField(value, 'enabled');
  if (typeof enabled === 'boolean') return enabled;
  throw new CommandError('BadValue', `enabled must be true or false, not ${formatValue(enabled)}`);
}

function bounded(value: Value | undefined, name: string, min: number, max: number): number {
  const whole = wholeNumber(value);
  if (whole !== undefined && whole >= min && whole <= max) return whole;
  throw new CommandError('BadValue', `${name} must be a whole number from ${min} to ${max}, not ${formatValue(value)}`);
}
