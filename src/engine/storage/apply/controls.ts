import type { NodeId } from '../../base/peers.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { steady } from '../../base/time/steady-time.js';
import type { Control, Tick } from '../journal/record.js';
import type { ClusterState } from '../state/cluster-state.js';
import { announce, changeDraining, changePlacement, remove } from './placing.js';

/** A pause of the whole cluster counts as no more than this, so that it makes no node look dead. */
const TICK_ELAPSED_MS_MAX = 2000;

/** Carries out a control, or returns why it is void. */
export function applyControl(
  state: ClusterState,
  control: Control,
  writer: NodeId,
  time: ClusterTime,
): string | undefined {
  const { head, members, ranges } = state;
  switch (control.kind) {
    case 'tick':
      return tick(state, control, writer, time);
    case 'announce':
      return announce(state, control, writer, time);
    case 'drain':
      return changeDraining(state, control);
    case 'remove':
      return remove(state, control, time);
    case 'configure':
      head.settings = { ...head.settings, ...control.settings };
      if (control.settings.keepsImages !== undefined) state.catalog.applyImageDefault(time);
      expire(state);
      return undefined;
    case 'backupDone':
      head.backedUpThrough = Math.max(head.backedUpThrough ?? 0, control.through);
      return undefined;
    case 'backup':
      return undefined;
    case 'endSessions':
      for (const session of control.sessions) state.sessions.end(session);
      return undefined;
    case 'accounts':
      return state.accounts.apply(control);
    case 'lead':
      return members.get(control.leader)?.standing === 'live' ? ranges.lead(control) : 'the node is not live';
    case 'split':
      return ranges.split(control, time);
    case 'merge':
      return ranges.merge(control, time);
    case 'recount':
      return ranges.recount(control);
    case 'place':
    case 'hold':
    case 'lack':
      return changePlacement(state, control, writer, time);
  }
}

function expire({ timeline, segments, head }: ClusterState): void {
  timeline.expire(head.settings);
  segments.expire(head.historyFloor, head.imageFloor);
}

function tick(state: ClusterState, { since, elapsedMs, saved }: Tick, writer: NodeId, time: ClusterTime): undefined {
  const { head, timeline } = state;
  // Of several nodes that measured the same stretch of time, only the first may add it.
  if (since === head.ticks) {
    timeline.advance(Math.min(elapsedMs, TICK_ELAPSED_MS_MAX), time);
    head.steadyWallMs = steady(head.steadyTime, head.wallMs, head.elapsedMs);
    expire(state);
  }
  state.recentWrites.age(time, head.elapsedMs);
  state.members.update(writer, { saved, heardMs: head.elapsedMs });
}
