import { dateAt } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { drain } from '../../../engine/services/placement/drain.js';
import { onCluster } from '../../access/privileges.js';
import { INVITATION_SECONDS_MAX } from '../../backbone/backbone.js';
import type { WireCommand } from '../../requests/request.js';

const INVITATION_SECONDS = 60 * 60;

export const teselaInvite: WireCommand = {
  privileges: onCluster('anyAction'),
  adminOnly: true,
  async run({ fields, gateway, operation }) {
    const seconds = fields.count('expiresInSeconds') ?? INVITATION_SECONDS;
    fields.finish();
    if (seconds < 1 || seconds > INVITATION_SECONDS_MAX) {
      throw new CommandError('BadValue', `An invitation lasts from 1 second to 30 days, not ${seconds} seconds`);
    }
    const { token, expiresAt } = await operation.wait(gateway.options.backbone.invite(seconds));
    return { token, expiresAt: dateAt(expiresAt.getTime()) };
  },
};

export const teselaRemoveNode: WireCommand = {
  privileges: onCluster('removeShard'),
  adminOnly: true,
  async run({ fields, argument: node, gateway, engine, core }) {
    fields.finish();
    if (typeof node !== 'string') throw new CommandError('TypeMismatch', 'teselaRemoveNode takes the id of a node');
    const { backbone } = gateway.options;
    await core.barrier();
    // A node whose join was cut short is known to etcd alone.
    const hasJoined = core.state.members.get(node) !== undefined;
    if (hasJoined || !backbone.nodeIds.includes(node)) engine.membership.checkMember(node);
    await backbone.checkRemoval(node);
    await drain(core, node);
    await engine.membership.remove(node);
    await backbone.remove(node);
    return {};
  },
};

export const teselaRotateKeys: WireCommand = {
  privileges: onCluster('anyAction'),
  adminOnly: true,
  async run({ fields, gateway, operation }) {
    fields.finish();
    return { authority: await operation.wait(gateway.options.backbone.rotateKeys()) };
  },
};
