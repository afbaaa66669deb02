import { CommandError } from '../../../engine/base/errors.js';
import type { NodeId } from '../../../engine/base/peers.js';
import type { ReadCore } from '../../../engine/cluster/core.js';
import { Method } from '../../../engine/cluster/rpc.js';
import type { StreamReport } from '../../../engine/services/streams/report.js';
import type { Cursors } from './cursors.js';

/** A list holds the streams that are furthest behind, and must fit one reply. */
const LISTED_STREAMS_MAX = 5000;

export interface StreamList {
  readonly streams: readonly StreamReport[];
  /** Of all that are open, listed or not. */
  readonly total: number;
}

const LIST = new Method<null, StreamList>('listStreams');
/** Answers whether the stream was open. */
const KILL = new Method<string, boolean>('killStream');

/** The open streams of the whole cluster. Each node knows its own, and asks the others. */
export class StreamDirectory {
  constructor(
    private readonly core: ReadCore,
    private readonly cursors: Cursors,
  ) {
    core.links.service.on(LIST, () => this.listOwn());
    core.links.service.on(KILL, (id) => this.#killOwn(id));
  }

  /** This node's streams, furthest behind first. */
  listOwn(): StreamList {
    const streams = this.#open().map((stream) => stream.report());
    return { streams: furthestBehind(streams), total: streams.length };
  }

  async list(): Promise<StreamList & { readonly unreachable: NodeId[] }> {
    const others = this.#otherNodes();
    const answers = await Promise.all(others.map((node) => this.core.links.ask(node, LIST, null)));
    const lists = [this.listOwn(), ...answers.filter((answer) => answer !== undefined)];
    return {
      streams: furthestBehind(lists.flatMap(({ streams }) => streams)),
      total: lists.reduce((sum, { total }) => sum + total, 0),
      unreachable: others.filter((_, at) => !answers[at]),
    };
  }

  /** Returns whether any node that answers had the stream. */
  async kill(id: string): Promise<boolean> {
    if (this.#killOwn(id)) return true;
    return (await Promise.all(this.#otherNodes().map((node) => this.core.links.ask(node, KILL, id)))).includes(true);
  }

  /** The cursor is kept so that its next `getMore` gets this error. If it were missing, drivers would resume. */
  #killOwn(id: string): boolean {
    const stream = this.#open().find((open) => open.id === id);
    stream?.close(new CommandError('CursorKilled', `The stream ${id} was killed by an operator`));
    return stream !== undefined;
  }

  #open() {
    return this.cursors.streams().filter(({ isClosed }) => !isClosed);
  }

  #otherNodes(): NodeId[] {
    const { state, nodeId } = this.core;
    return state.members.list().flatMap(({ id }) => (id === nodeId ? [] : [id]));
  }
}

const furthestBehind = (streams: StreamReport[]) =>
  streams.sort((a, b) => b.lagMs - a.lagMs || a.openedMs - b.openedMs).slice(0, LISTED_STREAMS_MAX);
