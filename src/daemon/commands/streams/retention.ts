import { integer } from '../../../engine/base/bson/value.js';
import { toTimestamp } from '../../../engine/base/time/cluster-time.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import { consumerDocument } from './consumers.js';
import { streamDocument } from './streams.js';

const SETTING_NAMES = {
  history: 'historyRetentionSeconds',
  images: 'imageRetentionSeconds',
  consumers: 'consumerRetentionSeconds',
} as const;

/** What lowering a retention to `seconds` would delete, and who would then be unable to go on. */
export const teselaRetentionPreview: WireCommand = {
  privileges: onCluster('setClusterParameter'),
  adminOnly: true,
  async run({ fields, core, gateway, operation }) {
    const seconds = fields.count('seconds') ?? fields.missing('seconds');
    const retains = fields.choice('retains', ['history', 'images', 'consumers']) ?? 'history';
    fields.finish();
    await operation.wait(core.barrier());
    const { streams, unreachable } = await operation.wait(gateway.streams.list());
    const attendance = await operation.wait(gateway.rollCall.take());
    await core.checkpoint();
    const { state, replica } = core;
    const { head } = state;
    const { historyFloor, imageFloor } = state.timeline.floorsUnder({
      ...head.settings,
      [SETTING_NAMES[retains]]: seconds,
    });
    const lostThrough = (through: number) => replica.history.measure(through);
    const isStranded = (floorMax: number) => floorMax >= head.historyFloor && floorMax < historyFloor;
    return {
      bytes: integer(lostThrough(historyFloor).bytes),
      imageBytes: integer(lostThrough(imageFloor).imageBytes),
      oldestTime: toTimestamp(Math.max(replica.history.oldestTime, historyFloor + 1)),
      streams: streams.filter(({ position }) => isStranded(position)).map(streamDocument),
      consumers: state.consumers
        .list()
        .filter(([, { floorMax }]) => isStranded(floorMax))
        .map(([name, consumer]) => consumerDocument(state, name, consumer, attendance)),
      unreachable,
    };
  },
};
