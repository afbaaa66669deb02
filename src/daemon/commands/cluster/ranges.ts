import { Doc } from '../../../engine/base/bson/document.js';
import { formatValue } from '../../../engine/base/bson/format.js';
import { integer, type Value } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { onCluster, onFullNamespace } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

/** Ranges are always spans of `_id`. */
function idOf(bound: Doc | undefined): Value {
  const id = bound?.fields.length === 1 ? bound.get('_id') : undefined;
  if (id !== undefined) return id;
  throw new CommandError('BadValue', `A range's bound must be of the form { _id: value }, not ${formatValue(bound)}`);
}

export const teselaRanges: WireCommand = {
  privileges: onCluster('listShards'),
  adminOnly: true,
  async run(request) {
    const { fields, argument, engine, operation } = request;
    const holding = fields.document('holding');
    fields.finish();
    const namespace = typeof argument === 'string' ? request.fullNamespace : undefined;
    const ranges = await operation.wait(engine.ranges.list(namespace, holding && idOf(holding)));
    return {
      ranges: ranges.map((range) =>
        Doc.from({ ...range, documents: integer(range.documents), bytes: integer(range.bytes) }),
      ),
    };
  },
};

export const split: WireCommand = {
  privileges: onFullNamespace('splitChunk'),
  adminOnly: true,
  async run({ fields, fullNamespace, engine: { ranges }, operation }) {
    const [middle, find, bounds] = [fields.document('middle'), fields.document('find'), fields.documents('bounds')];
    fields.finish();
    if ([middle, find, bounds].filter(Boolean).length !== 1) {
      throw new CommandError('BadValue', 'split needs exactly one of middle, find and bounds');
    }
    await operation.wait(
      middle
        ? ranges.splitAt(fullNamespace, idOf(middle))
        : ranges.splitInHalf(fullNamespace, idOf(find ?? bounds?.[0])),
    );
    return {};
  },
};

export const mergeChunks: WireCommand = {
  privileges: onFullNamespace('splitChunk'),
  adminOnly: true,
  async run({ fields, fullNamespace, engine, operation }) {
    const bounds = fields.documents('bounds') ?? fields.missing('bounds');
    fields.finish();
    if (bounds.length !== 2) throw new CommandError('BadValue', 'bounds must hold a lower and an upper bound');
    await operation.wait(engine.ranges.merge(fullNamespace, idOf(bounds[0]), idOf(bounds[1])));
    return {};
  },
};

/** What moves is the leadership, and a replica too if the node has none. With `max`, exactly that span moves. */
export const moveRange: WireCommand = {
  privileges: onFullNamespace('moveChunk'),
  adminOnly: true,
  async run({ fields, fullNamespace, engine: { ranges }, operation }) {
    const node = fields.string('toShard') ?? fields.missing('toShard');
    const [min, max] = [fields.document('min') ?? fields.missing('min'), fields.document('max')];
    fields.accept('forceJumbo', 'waitForDelete', 'secondaryThrottle');
    fields.finish();
    await operation.wait(ranges.transfer(fullNamespace, idOf(min), max && idOf(max), node));
    return {};
  },
};
