import { CommandError } from '../base/errors.js';
import type { NodeId } from '../base/peers.js';
import { raceTimer, sleep, waitAtMost } from '../base/time/clock.js';
import { type ClusterTime, describeTime } from '../base/time/cluster-time.js';
import type { ReadCore } from './core.js';
import { Method } from './rpc.js';

/** A node that has the data only from a later time on says so. One that does not have it answers null. */
export type Answer<Reply> = { readonly reply: Reply } | { readonly since: ClusterTime } | null;

interface Timed {
  /** The holder answers once it has applied this. */
  readonly time: ClusterTime;
}

/** What is being asked about, and who should have it. */
export interface Subject {
  readonly description: string;
  readonly replicas: readonly NodeId[];
}

/** A holder that is further behind than this is passed over. */
const LAG_MS_MAX = 1000;
/** Long enough to ride out a move, or a restart of the only replica. */
const PATIENCE_MS = 3000;
const RETRY_MS = 50;
/** Every answer is a bounded piece of work, so one that takes this long has been lost. */
const ANSWER_MS_MAX = 10_000;

/** A read that any node which holds the data can answer, this one included. */
export class ReplicaRead<Request extends Timed, Reply, Core extends ReadCore = ReadCore> {
  readonly #method: Method<Request, Answer<Reply>>;

  constructor(
    name: string,
    readonly answer: (core: Core, request: Request) => Answer<Reply> | Promise<Answer<Reply>>,
  ) {
    this.#method = new Method(name);
  }

  serve(core: Core): void {
    core.links.service.on(this.#method, async (request) => {
      const { clock, replica } = core;
      await waitAtMost(clock, LAG_MS_MAX, replica.appliedTime.reached(request.time));
      core.checkServing();
      return replica.time >= request.time ? this.answer(core, request) : null;
    });
  }

  /**
   * Asks this node, then the replicas, then all others, since each answers from what it really has. Throws if none
   * can: nothing that was asked for is ever left out.
   */
  async ask(core: Core, request: Request, about: () => Subject, patienceMs = PATIENCE_MS): Promise<Reply> {
    const { clock, replica } = core;
    for (const untilMs = clock.monotonicMs() + patienceMs; ; await sleep(clock, RETRY_MS)) {
      core.checkServing();
      let since = Number.POSITIVE_INFINITY;
      for (const node of candidates(core, about)) {
        const answer = await (node === core.nodeId
          ? this.answer(core, request)
          : askBriefly(core, node, this.#method, request));
        if (answer && 'reply' in answer) return answer.reply;
        if (answer) since = Math.min(since, answer.since);
      }
      if (Number.isFinite(since)) {
        // So that the caller's next snapshot is new enough.
        await replica.appliedTime.reached(since);
        throw snapshotTooOld(since);
      }
      if (clock.monotonicMs() >= untilMs) throw unreachable(about());
    }
  }
}

/** Undefined if the node is unavailable, or does not answer in time. */
export function askBriefly<Request, Reply>(
  { clock, links }: ReadCore,
  node: NodeId,
  method: Method<Request, Reply>,
  request: Request,
): Promise<Reply | undefined> {
  return raceTimer(clock, ANSWER_MS_MAX, links.ask(node, method, request), () => undefined);
}

function* candidates({ nodeId, state }: ReadCore, about: () => Subject): Generator<NodeId> {
  yield nodeId;
  const others = new Set([...about().replicas, ...state.members.ids()]);
  others.delete(nodeId);
  yield* others;
}

export const snapshotTooOld = (oldest: ClusterTime): CommandError =>
  new CommandError('SnapshotTooOld', `The snapshot is older than the oldest that is kept, ${describeTime(oldest)}`);

export const isTooOld = (error: unknown): boolean => error instanceof CommandError && error.is('SnapshotTooOld');

function unreachable({ description, replicas }: Subject): CommandError {
  const cause = replicas.length > 0 ? `no node that holds it (${replicas.join(', ')}) answers` : 'no node holds it';
  return new CommandError('HostUnreachable', `Cannot read ${description}: ${cause}. See \`tesela status\`.`);
}
