import { Doc } from '../../engine/base/bson/document.js';
import { formatValue } from '../../engine/base/bson/format.js';
import type { Value } from '../../engine/base/bson/value.js';
import { ChurningMap } from '../../engine/base/structures/churning-map.js';
import { interrupted, type Operation } from '../../engine/base/time/operation.js';
import type { Core } from '../../engine/cluster/core.js';
import { Method } from '../../engine/cluster/rpc.js';
import { ChangeStream } from '../../engine/services/streams/stream.js';
import { homeOf, nameOf } from '../../engine/storage/access/account.js';
import type { Connection } from '../wire/connection.js';
import { ownAddress } from '../wire/topology.js';
import type { Cursors } from './cursors.js';
import { lsidOf } from './sessions.js';

/** A list holds the oldest operations, and must fit one reply. */
const LISTED_OPERATIONS_MAX = 2000;
const SHOWN_COMMAND_BYTES_MAX = 1024;

/** By command; any other is a `command`. */
const KINDS = new Map([
  ['insert', 'insert'],
  ['find', 'query'],
  ['update', 'update'],
  ['delete', 'remove'],
  ['getMore', 'getmore'],
]);

const LIST = new Method<null, readonly Doc[]>('listOperations');
const KILL = new Method<number, boolean>('killOperation');

/** What is shown of a request, and what it takes to stop one. */
export interface RunningCommand {
  readonly name: string;
  readonly argument: Value | undefined;
  readonly database: string;
  readonly command: Doc;
  readonly definition: { readonly holdsSecrets?: true };
  readonly connection: Connection;
  readonly session: string | undefined;
  readonly operation: Operation;
}

/** The commands that are running in the whole cluster. Each node knows its own, and asks the others. */
export class RunningCommands {
  /** In the order of their start, each with its number on this node. */
  readonly #running = new ChurningMap<RunningCommand, number>();
  readonly #countsByCommand = new Map<string, number>();
  #lastNumber = 0;

  constructor(
    private readonly core: Core,
    private readonly cursors: Cursors,
  ) {
    core.links.service.on(LIST, () => this.listOwn());
    core.links.service.on(KILL, (number) => this.#killOwn(number));
  }

  /** How many commands of each kind have begun. */
  get counts(): Map<string, number> {
    const counts = new Map([...KINDS.values(), 'command'].map((kind) => [kind, 0]));
    for (const [name, count] of this.#countsByCommand)
      counts.set(kindOf(name), (counts.get(kindOf(name)) ?? 0) + count);
    return counts;
  }

  get sessions(): (string | undefined)[] {
    return [...this.#running.keys()].map(({ session }) => session);
  }

  begin(request: RunningCommand): void {
    this.#running.set(request, ++this.#lastNumber);
    this.#countsByCommand.set(request.name, (this.#countsByCommand.get(request.name) ?? 0) + 1);
  }

  end(request: RunningCommand): void {
    this.#running.delete(request);
  }

  listOwn(): Doc[] {
    return [...this.#running]
      .slice(0, LISTED_OPERATIONS_MAX)
      .map(([request, number]) => this.#describe(request, number));
  }

  /** Without those of a node that does not answer. */
  async list(): Promise<Doc[]> {
    const { state, links, nodeId } = this.core;
    const lists = state.members.list().map(({ id }) => (id === nodeId ? this.listOwn() : links.ask(id, LIST, null)));
    return (await Promise.all(lists)).flatMap((list) => list ?? []);
  }

  /** Returns whether it was running, or undefined if its node does not answer. It ends at its next pause. */
  async kill(node: string, number: number): Promise<boolean | undefined> {
    return node === this.core.nodeId ? this.#killOwn(number) : this.core.links.ask(node, KILL, number);
  }

  /** Those of the sessions, or all that have one. */
  killSessions(sessions: ReadonlySet<string> | undefined, except: RunningCommand): void {
    for (const request of this.#running.keys()) {
      if (request !== except && request.session && (sessions?.has(request.session) ?? true)) this.#kill(request);
    }
  }

  #killOwn(number: number): boolean {
    const [request] = [...this.#running].find(([, each]) => each === number) ?? [];
    if (request) this.#kill(request);
    return request !== undefined;
  }

  /** A `getMore` works on the time of its cursor, not on its own. */
  #kill(request: RunningCommand): void {
    request.operation.kill();
    const source = this.#cursorOf(request)?.source;
    if (source instanceof ChangeStream) source.close(interrupted());
    else source?.operation.kill();
  }

  #cursorOf({ name, argument, session }: RunningCommand) {
    const cursor = name === 'getMore' && typeof argument === 'bigint' ? this.cursors.get(argument) : undefined;
    return cursor?.session === session ? cursor : undefined;
  }

  #describe(request: RunningCommand, number: number): Doc {
    const { clock, nodeId } = this.core;
    const { name, database, argument, connection, session, operation } = request;
    const runningMs = clock.monotonicMs() - operation.startedMs;
    const namespace = `${database}.${typeof argument === 'string' ? argument.slice(0, 255) : '$cmd'}`;
    return Doc.from({
      type: 'op',
      shard: nodeId,
      host: ownAddress(this.core),
      desc: `conn${connection.id}`,
      connectionId: connection.id,
      client: connection.address,
      appName: connection.appName?.slice(0, 128),
      effectiveUsers: effectiveUsersOf(connection),
      active: true,
      currentOpTime: new Date(clock.wallMs()).toISOString(),
      opid: `${nodeId}:${number}`,
      lsid: session && lsidOf(session),
      secs_running: BigInt(Math.floor(runningMs / 1000)),
      microsecs_running: BigInt(Math.floor(runningMs * 1000)),
      op: kindOf(name),
      ns: this.#cursorOf(request)?.namespace ?? namespace,
      command: request.definition.holdsSecrets ? Doc.of([[name, 'xxx']]) : shown(request.command),
      killPending: operation.isKilled || undefined,
    }).detach();
  }
}

export const effectiveUsersOf = ({ login }: Connection): Doc[] =>
  login ? [Doc.from({ user: nameOf(login.id), db: homeOf(login.id) })] : [];

const kindOf = (name: string): string => KINDS.get(name) ?? 'command';

/** A long one is cut, as in MongoDB, but keeps the comment by which its sender looks for it. */
function shown(command: Doc): Doc {
  const open = Doc.of(command.fields.filter(([name]) => name !== 'documents' && name !== '$clusterTime'));
  if (open.byteLength <= SHOWN_COMMAND_BYTES_MAX) return open;
  const comment = Doc.from({ comment: command.get('comment') });
  return Doc.from({
    $truncated: formatValue(open),
    comment: comment.byteLength <= SHOWN_COMMAND_BYTES_MAX ? comment.get('comment') : undefined,
  });
}
