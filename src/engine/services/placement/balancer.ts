import type { WriteCore } from '../../cluster/core.js';
import { plan } from './plan.js';

/** Sizes change, and ranges go cold or unpinned, with no record to tell of it. */
const REVIEW_MS = 3000;
/** Planning takes time in proportion to the ranges, so a cluster where nothing has happened for a while plans seldom. */
const QUIET_AFTER_MS = 30_000;
const QUIET_REVIEW_MS = 60_000;
const REVIEW_MS_A_RANGE = 2;

/** Appends the balancer's decisions. The first live node does it for all, and it does no harm if two think they are. */
export class Balancer {
  #situation = '';
  #changedMs = 0;
  #reviewedMs = 0;

  constructor(private readonly core: WriteCore) {}

  async step(): Promise<void> {
    const { state, nodeId, writer } = this.core;
    const { head, members, ranges, segments } = state;
    if (members.firstLive()?.id !== nodeId) return;
    const nodes = members.list().map((node) => [node.id, members.isLive(node), members.isDead(node), node.isDraining]);
    const situation = JSON.stringify([ranges.placements.version, segments.placements.version, nodes, head.settings]);
    if (situation !== this.#situation) this.#changedMs = head.elapsedMs;
    else {
      const isQuiet = head.elapsedMs - Math.max(this.#changedMs, ranges.changedMs) > QUIET_AFTER_MS;
      const waitMs = Math.max(isQuiet ? QUIET_REVIEW_MS : REVIEW_MS, REVIEW_MS_A_RANGE * ranges.size);
      if (head.elapsedMs - this.#reviewedMs < waitMs) return;
    }
    const controls = plan(state);
    this.#situation = controls.length > 0 ? '' : situation;
    this.#reviewedMs = head.elapsedMs;
    await Promise.all(controls.map((control) => writer.control(control)));
  }
}
