import { Doc } from '../../../engine/base/bson/document.js';
import { dateAt, integer } from '../../../engine/base/bson/value.js';
import { waitAtMost } from '../../../engine/base/time/clock.js';
import { toTimestamp } from '../../../engine/base/time/cluster-time.js';
import { replicationOf } from '../../../engine/services/placement/report.js';
import { onCluster } from '../../access/privileges.js';
import type { Backbone, NodeHealth } from '../../backbone/backbone.js';
import type { WireCommand } from '../../requests/request.js';

/** A node that is frozen must not hold a status up, so what was last heard from it is used after this long. */
const HEALTH_CHECK_MS_MAX = 300;

const healthFields = ({ certificateExpiresAtMs, ...health }: NodeHealth) => ({
  ...health,
  certificateExpiresAt: certificateExpiresAtMs === undefined ? undefined : dateAt(certificateExpiresAtMs),
});

const votersOf = ({ health: { voters } }: Backbone) => voters && Doc.from({ ...voters });

/** What this node knows without the journal, so it is answered when the majority is gone too. */
export const teselaHealth: WireCommand = {
  privileges: onCluster('serverStatus'),
  adminOnly: true,
  role: 'monitoring',
  async run({ fields, gateway, core, operation }) {
    fields.finish();
    const { backbone } = gateway.options;
    await operation.wait(backbone.checkHealth());
    const nodes = backbone.health.nodes.map((node) => {
      const { address = '', zone } = core.state.members.get(node.id) ?? {};
      return Doc.from({ ...healthFields(node), address, zone, etcd: backbone.roles[node.id] ?? 'none' });
    });
    const { clusterId, time } = core.state.head;
    return { clusterId, node: core.nodeId, appliedTime: toTimestamp(time), voters: votersOf(backbone), nodes };
  },
};

export const teselaStatus: WireCommand = {
  privileges: onCluster('serverStatus'),
  adminOnly: true,
  async run({ fields, gateway, engine, core, operation }) {
    const isApproximate = fields.flag('approximate');
    fields.finish();
    await operation.wait(core.barrier());
    const { version, backbone, directory } = gateway.options;
    if (!isApproximate) await waitAtMost(core.clock, HEALTH_CHECK_MS_MAX, backbone.checkHealth());
    const { head, catalog, ranges, members, consumers } = core.state;
    const healths = new Map(backbone.health.nodes.map((node) => [node.id, healthFields(node)]));
    const { store, history } = core.replica;
    const { historyRetentionSeconds, imageRetentionSeconds } = head.settings;
    // So that the sizes include the latest events. Whoever asks every second does without.
    if (!isApproximate && core.replica.checkpointer.hasWork) await core.checkpoint();
    const unheardOf = backbone.nodeIds
      .filter((id) => !core.state.members.get(id))
      .map((id) => ({ id, address: '', state: 'joining', leads: 0, holds: 0 }));
    return {
      version,
      clusterId: head.clusterId,
      node: core.nodeId,
      mode: backbone.mode,
      nodes: [...engine.membership.list(), ...unheardOf].map((node) =>
        Doc.from({ ...node, etcd: backbone.roles[node.id] ?? 'none', ...healths.get(node.id) }),
      ),
      voters: votersOf(backbone),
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
        storingNodes: members.list().filter((member) => members.takesData(member)).length,
        balancer: head.settings.balances,
        ranges: Doc.from({ ...replicationOf(core.state, 'range') }),
        segments: Doc.from({ ...replicationOf(core.state, 'segment') }),
      }),
      lostConsumers: consumers.list().filter(([, { floorMax }]) => floorMax < head.historyFloor).length,
      streams: gateway.cursors.streamCount,
    };
  },
};
