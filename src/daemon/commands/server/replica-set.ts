import { Doc } from '../../../engine/base/bson/document.js';
import { Double, dateAt } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import type { LocalCore } from '../../../engine/cluster/core.js';
import type { Member } from '../../../engine/storage/state/members.js';
import { onCluster } from '../../access/privileges.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { addressOf, opTimeOf, primaryOf, SET_NAME, topologyFor } from '../../wire/topology.js';

const STATES = { PRIMARY: 1, SECONDARY: 2, RECOVERING: 3, '(not reachable/healthy)': 8 } as const;

function stateOf(core: LocalCore, member: Member): keyof typeof STATES {
  if (core.state.members.isDown(member)) return '(not reachable/healthy)';
  if (member.standing !== 'live') return 'RECOVERING';
  return member === primaryOf(core) ? 'PRIMARY' : 'SECONDARY';
}

/** A node's id is a letter and a number that is never used twice. */
const numberOf = ({ id }: Member): number => Number(id.slice(1));

async function membersFor(request: Request): Promise<Member[]> {
  const { fields, name, core, operation } = request;
  fields.finish();
  if (topologyFor(request) === 'router') {
    const advice = 'After `tesela config set topology replica-set`, new connections have it.';
    throw new CommandError('CommandNotSupported', `${name} is not supported through mongos. ${advice}`, {
      info: 'mongos',
    });
  }
  await operation.wait(core.barrier());
  return core.state.members.list();
}

/** A node knows how far it has applied, and not how far the others have, so only it has an `optime`. */
export const replSetGetStatus: WireCommand = {
  privileges: onCluster('replSetGetStatus'),
  adminOnly: true,
  async run(request) {
    const { core } = request;
    const members = await membersFor(request);
    const opTime = opTimeOf(core);
    const own = {
      uptime: Math.floor(process.uptime()),
      optime: opTime,
      optimeDate: dateAt(core.state.head.wallMs),
      self: true,
    };
    return {
      set: SET_NAME,
      date: dateAt(Date.now()),
      myState: STATES[stateOf(core, core.state.members.get(core.nodeId) as Member)],
      optimes: Doc.from({
        lastCommittedOpTime: opTime,
        readConcernMajorityOpTime: opTime,
        appliedOpTime: opTime,
        durableOpTime: opTime,
      }),
      members: members.map((member) =>
        Doc.from({
          _id: numberOf(member),
          name: addressOf(member),
          health: new Double(Number(!core.state.members.isDown(member))),
          state: STATES[stateOf(core, member)],
          stateStr: stateOf(core, member),
          ...(member.id === core.nodeId ? own : { lastHeartbeatRecv: dateAt(member.wallMs) }),
        }),
      ),
    };
  },
};

export const replSetGetConfig: WireCommand = {
  privileges: onCluster('replSetGetConfig'),
  adminOnly: true,
  async run(request) {
    const members = (await membersFor(request)).map((member) =>
      Doc.from({
        _id: numberOf(member),
        host: addressOf(member),
        arbiterOnly: false,
        hidden: false,
        priority: member.avoidsLeading ? 0 : 1,
      }),
    );
    return { config: Doc.from({ _id: SET_NAME, members }) };
  },
};
