import type { NodeId } from '../cluster/peers.js';
import type { ClusterTime } from '../cluster-time.js';
import type { Control, Tick } from '../journal/record.js';
import type { ClusterState } from '../state/cluster-state.js';

/** A pause of the whole cluster counts as no more than this, so that it makes no node look dead. */
const TICK_ELAPSED_MS_MAX = 2000;
const TICKS_PER_SESSION_SWEEP = 256;

/** Carries out a control, or returns why it is void. */
export function applyControl(
  state: ClusterState,
  control: Control,
  writer: NodeId,
  time: ClusterTime,
): string | undefined {
  const { head, members } = state;
  switch (control.kind) {
    case 'tick':
      return tick(state, control, writer, time);
    case 'announce': {
      const { standing, address, peerAddress, avoidsLeading, saved } = control;
      members.update(writer, { standing, address, peerAddress, avoidsLeading, saved });
      return undefined;
    }
    case 'remove':
      if (!members.list().some(({ id }) => id !== control.node)) return 'it is the last node';
      members.update(control.node, { standing: 'removed' });
      return undefined;
    case 'configure':
      head.settings = { ...head.settings, ...control.settings };
      state.timeline.expire(head.settings);
      return undefined;
    case 'accounts':
      return state.accounts.apply(control);
    case 'lead':
      return members.get(control.leader)?.standing === 'live' ? state.ranges.change(control) : 'the node is not live';
    case 'split':
    case 'merge':
      return state.ranges.change(control);
  }
}

function tick(state: ClusterState, { since, elapsedMs, saved }: Tick, writer: NodeId, time: ClusterTime): undefined {
  const { head, timeline } = state;
  // Of several nodes that measured the same stretch of time, only the first may add it.
  if (since === head.ticks) {
    timeline.advance(Math.min(elapsedMs, TICK_ELAPSED_MS_MAX), time);
    timeline.expire(head.settings);
    if (head.ticks % TICKS_PER_SESSION_SWEEP === 0) state.sessions.expire(head.elapsedMs);
  }
  state.recentWrites.age(time, head.elapsedMs);
  state.members.update(writer, { saved, heardMs: head.elapsedMs });
}
