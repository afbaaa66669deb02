import type { Doc } from '../../../engine/base/bson/document.js';
import type { NodeId } from '../../../engine/base/peers.js';
import { ChurningMap } from '../../../engine/base/structures/churning-map.js';
import { interrupted } from '../../../engine/base/time/operation.js';
import type { ReadCore } from '../../../engine/cluster/core.js';
import { Method } from '../../../engine/cluster/rpc.js';
import { ChangeStream } from '../../../engine/services/streams/stream.js';
import { describeCommand, describeIdleCursor, type RunningCommand } from './current-op.js';
import type { Cursor, Cursors } from './cursors.js';

/** A list holds the oldest commands, and as many idle cursors, and must fit one reply. */
const LISTED_OPERATIONS_MAX = 2000;

export interface ListOptions {
  readonly idleCursors: boolean;
}

const LIST = new Method<ListOptions, readonly Doc[]>('listOperations');
const KILL = new Method<number, boolean>('killOperation');
const REFRESH = new Method<readonly string[], null>('refreshSessions');

/** The commands that are running in the whole cluster. Each node knows its own, and asks the others. */
export class RunningCommands {
  /** In the order of their start, each with its number on this node. */
  readonly #running = new ChurningMap<RunningCommand, number>();
  #lastNumber = 0;

  constructor(
    private readonly core: ReadCore,
    private readonly cursors: Cursors,
  ) {
    core.links.service.on(LIST, (options) => this.listOwn(options));
    core.links.service.on(KILL, (number) => this.#killOwn(number));
    core.links.service.on(REFRESH, (sessions) => this.#refreshOwn(sessions));
  }

  get own(): RunningCommand[] {
    return [...this.#running.keys()];
  }

  begin(request: RunningCommand): void {
    this.#running.set(request, ++this.#lastNumber);
  }

  end(request: RunningCommand): void {
    this.#running.delete(request);
  }

  listOwn({ idleCursors }: ListOptions): Doc[] {
    const { core } = this;
    // Thousands of waiting streams must not push a slow query off the list.
    const commands = [...this.#running].sort(([a], [b]) => Number(a.awaitsChanges) - Number(b.awaitsChanges));
    const idle = idleCursors ? [...this.cursors.entries()].filter(([, each]) => each.idleSinceMs !== undefined) : [];
    return [
      ...commands
        .slice(0, LISTED_OPERATIONS_MAX)
        .map(([request, number]) => describeCommand(core, request, number, this.#cursorOf(request))),
      ...idle.slice(0, LISTED_OPERATIONS_MAX).map(([id, cursor]) => describeIdleCursor(core, id, cursor)),
    ];
  }

  async list(options: ListOptions): Promise<{ operations: Doc[]; unreachable: NodeId[] }> {
    const { links, nodeId } = this.core;
    const nodes = this.core.state.members.ids();
    const lists = await Promise.all(
      nodes.map((id) => (id === nodeId ? this.listOwn(options) : links.ask(id, LIST, options))),
    );
    return { operations: lists.flatMap((list) => list ?? []), unreachable: nodes.filter((_, at) => !lists[at]) };
  }

  /** Returns whether it was running, or undefined if its node does not answer. It ends at its next pause. */
  async kill(node: string, number: number): Promise<boolean | undefined> {
    return node === this.core.nodeId ? this.#killOwn(number) : this.core.links.ask(node, KILL, number);
  }

  /** Kills the commands of these sessions or, if none are given, all that have a session. */
  killSessions(sessions: ReadonlySet<string> | undefined, except: RunningCommand): void {
    for (const request of this.#running.keys()) {
      if (request !== except && request.session && (sessions?.has(request.session) ?? true)) this.#kill(request);
    }
  }

  /** Keeps the sessions' cursors open on every node that answers, since a driver may send the request to any. */
  async refreshSessions(sessions: readonly string[]): Promise<void> {
    const { links, nodeId, state } = this.core;
    await Promise.all(
      state.members.ids().map((id) => (id === nodeId ? this.#refreshOwn(sessions) : links.ask(id, REFRESH, sessions))),
    );
  }

  #refreshOwn(sessions: readonly string[]): null {
    const nowMs = this.core.clock.monotonicMs();
    for (const session of sessions) this.cursors.refreshSession(session, nowMs);
    return null;
  }

  #killOwn(number: number): boolean {
    const [request] = [...this.#running].find(([, each]) => each === number) ?? [];
    if (request) this.#kill(request);
    return request !== undefined;
  }

  /** A `getMore` does its work in the operation of its cursor, so that is killed too. */
  #kill(request: RunningCommand): void {
    request.operation.kill();
    const source = this.#cursorOf(request)?.source;
    if (source instanceof ChangeStream) source.close(interrupted());
    else source?.operation.kill();
  }

  #cursorOf({ name, argument, session }: RunningCommand): Cursor | undefined {
    const cursor = name === 'getMore' && typeof argument === 'bigint' ? this.cursors.get(argument) : undefined;
    return cursor?.session === session ? cursor : undefined;
  }
}
