import { Doc } from '../../../engine/base/bson/document.js';
import { integer } from '../../../engine/base/bson/value.js';
import { toTimestamp } from '../../../engine/base/time/cluster-time.js';
import { replicationOf } from '../../../engine/services/placement/report.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const teselaStatus: WireCommand = {
  privileges: onCluster('serverStatus'),
  adminOnly: true,
  async run({ fields, gateway, engine, core, operation }) {
    const isApproximate = fields.flag('approximate');
    fields.finish();
    await operation.wait(core.barrier());
    const { version, backbone, directory } = gateway.options;
    const { head, catalog, ranges } = core.state;
    const { store, history } = core.replica;
    const { historyRetentionSeconds, imageRetentionSeconds } = head.settings;
    // So that the sizes include the latest events. Whoever asks every second does without.
    if (!isApproximate && core.replica.hasUnsavedWork) await core.checkpoint();
    const unheardOf = backbone.nodeIds
      .filter((id) => !core.state.members.get(id))
      .map((id) => ({ id, address: '', state: 'joining', leads: 0, holds: 0 }));
    return {
      version,
      clusterId: head.clusterId,
      node: core.nodeId,
      mode: backbone.mode,
      nodes: [...engine.membership.list(), ...unheardOf].map((node) =>
        Doc.from({ ...node, etcd: backbone.roles[node.id] ?? 'none' }),
      ),
      history: Doc.from({
        retentionSeconds: integer(historyRetentionSeconds),
        imageRetentionSeconds: imageRetentionSeconds && integer(imageRetentionSeconds),
        oldestTime: toTimestamp(history.oldestTime),
        newestTime: toTimestamp(head.time),
        bytes: integer(history.archive.files.bytes('events')),
        imageBytes: integer(history.archive.files.bytes('images')),
      }),
      disk: Doc.from({
        documentBytes: integer(store.bytes),
        journalBytes: integer(directory.journalBytes),
        freeBytes: integer(store.disk.freeBytes),
      }),
      rates: Doc.from({
        commitsPerSecond: gateway.rates.commitsPerSecond.map(integer),
        eventsPerSecond: gateway.rates.eventsPerSecond.map(integer),
      }),
      writeRefusal: engine.writeRefusal,
      collections: catalog.list().length,
      ranges: ranges.size,
      replication: Doc.from({
        replicas: head.settings.replicas,
        balancer: head.settings.balances,
        ranges: Doc.from({ ...replicationOf(core.state, 'range') }),
        segments: Doc.from({ ...replicationOf(core.state, 'segment') }),
      }),
      streams: gateway.cursors.streamCount,
    };
  },
};
