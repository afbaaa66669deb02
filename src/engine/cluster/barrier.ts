import type { Log } from '../base/log.js';
import type { NodeId } from '../base/peers.js';
import { DONE } from '../base/structures/deferred.js';
import { type Clock, raceTimer, sleep } from '../base/time/clock.js';
import type { ClusterTime } from '../base/time/cluster-time.js';
import { Gathering } from '../base/time/gathering.js';
import { shareRuns } from '../base/time/share-runs.js';
import type { Watermark } from '../storage/apply/watermark.js';
import type { Journal } from '../storage/journal/journal.js';
import type { ClusterState } from '../storage/state/cluster-state.js';
import type { Links } from './links.js';
import { Method } from './rpc.js';

/** Answers with the applied time of the node that is named, or null if that may have fallen back in a restart. */
const APPLIED_TIME = new Method<NodeId, ClusterTime | null>('appliedTime');

/** In a larger cluster one call to the journal costs less than one to every member. */
const ASKED_MEMBERS_MAX = 8;
/** After a member has taken this long to answer, the journal is asked instead for a while. */
const PATIENCE_MS = 100;
const SLOW_MEMBER_MS = 1000;
const RETRY_MS = 20;

interface Host {
  readonly nodeId: NodeId;
  readonly clock: Clock;
  readonly log: Log;
  readonly links: Links;
  readonly state: ClusterState;
  readonly replica: { readonly appliedTime: Watermark; readonly appliedPosition: Watermark };
  readonly writer: { readonly incarnation: number };
  readonly outage: Error | undefined;
  checkServing(): void;
}

/**
 * Waits until this node has applied every write that was acknowledged, or read, anywhere before the call.
 *
 * A write is acknowledged or read only on a node that has applied it. So the latest time that any member has applied
 * covers them all, and asking every member needs neither the journal nor a clock. Three things could break that:
 *
 * 1. A member does not answer. Then the journal is asked.
 * 2. A member has restarted, and is applying again what it had acknowledged before. It does not answer until it has
 *    applied a record of its present life, and with that everything earlier.
 * 3. A node has joined that this one has not heard of. A newcomer serves only once an older member has applied its
 *    announcement (see `Membership.introduce`). That member's time takes this node past the announcement, and then the
 *    newcomer is asked too.
 */
export class Barrier {
  /** Also shows that the journal has a majority. */
  readonly throughJournal = shareRuns(() => this.#askJournal());
  readonly #throughMembers: () => Promise<void>;
  #avoidsMembersUntilMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly host: Host,
    private readonly journal: Journal,
  ) {
    this.#throughMembers = shareRuns(() => this.#askMembers(), new Gathering(host.clock));
    host.links.service.on(APPLIED_TIME, (node) =>
      node === host.nodeId && this.#hasCaughtUp ? host.state.head.time : null,
    );
  }

  wait(): Promise<void> {
    const { state, outage, clock } = this.host;
    if (outage || !this.#hasCaughtUp) return this.throughJournal();
    if (state.members.isAlone) return DONE;
    return clock.monotonicMs() < this.#avoidsMembersUntilMs ? this.throughJournal() : this.#throughMembers();
  }

  get #hasCaughtUp(): boolean {
    const { state, nodeId, writer } = this.host;
    return state.members.get(nodeId)?.incarnation === writer.incarnation;
  }

  async #askMembers(): Promise<void> {
    const { nodeId, clock, links, state, replica } = this.host;
    for (const asked = new Set([nodeId]); ; ) {
      const others = state.members.list().flatMap(({ id }) => (asked.has(id) ? [] : id));
      if (others.length === 0) return;
      if (others.length > ASKED_MEMBERS_MAX || !others.every((id) => links.isUp(id))) return this.throughJournal();
      const answers = Promise.all(others.map((id) => links.ask(id, APPLIED_TIME, id)));
      const times = await raceTimer(clock, PATIENCE_MS, answers, () => undefined);
      if (!times) this.#avoidsMembersUntilMs = clock.monotonicMs() + SLOW_MEMBER_MS;
      if (!times?.every((time) => typeof time === 'number')) return this.throughJournal();
      this.host.checkServing();
      await replica.appliedTime.reached(Math.max(...times));
      for (const id of others) asked.add(id);
    }
  }

  async #askJournal(): Promise<void> {
    const { host } = this;
    for (let attempt = 1; ; attempt++) {
      host.checkServing();
      const position = await this.journal.barrier().catch((error) => {
        if (attempt === 1 && !host.outage) host.log.warn({ err: error }, 'the journal did not answer a read; retrying');
      });
      host.checkServing();
      if (position !== undefined) return host.replica.appliedPosition.reached(position);
      await sleep(host.clock, RETRY_MS);
    }
  }
}
