import { DateTime } from '../../../engine/bson/value.js';
import { CommandError } from '../../../engine/errors.js';
import type { WireCommand } from '../../requests/request.js';

const INVITATION_SECONDS = 60 * 60;

export const teselaInvite: WireCommand = {
  adminOnly: true,
  async run({ fields, gateway, operation }) {
    const seconds = fields.count('expiresInSeconds') ?? INVITATION_SECONDS;
    fields.finish();
    const { token, expiresAt } = await operation.wait(gateway.options.backbone.invite(seconds));
    return { token, expiresAt: new DateTime(BigInt(expiresAt.getTime())) };
  },
};

export const teselaRemoveNode: WireCommand = {
  adminOnly: true,
  async run({ fields, argument: node, gateway, engine, core }) {
    fields.finish();
    if (typeof node !== 'string') throw new CommandError('TypeMismatch', 'teselaRemoveNode takes the id of a node');
    const { backbone } = gateway.options;
    await core.barrier();
    engine.membership.checkMember(node);
    await backbone.checkRemoval(node);
    await engine.membership.remove(node);
    await backbone.remove(node);
    return {};
  },
};
