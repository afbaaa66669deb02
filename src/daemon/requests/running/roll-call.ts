import { setTimeout as sleep } from 'node:timers/promises';
import type { ReadCore } from '../../../engine/cluster/core.js';
import { Method } from '../../../engine/cluster/rpc.js';
import { ConsumerStream } from '../../../engine/services/streams/consumers/consumer-stream.js';
import type { Attendance } from '../../../engine/services/streams/consumers/takeover.js';
import type { Cursors } from './cursors.js';

/** All who ask within this time share one round of questions, however many standbys there are. */
const GATHER_MS = 25;
/** A frozen node must not hold up the takeover of the readers that it had. */
const ANSWER_MS_MAX = 500;

type Attendees = [consumer: string, reader: string][];

const ATTENDEES = new Method<null, Attendees>('listAttendees');

/** Finds out which consumers have a reader, on any node. */
export class RollCall {
  #next: Promise<Attendance> | undefined;

  constructor(
    private readonly core: Pick<ReadCore, 'links' | 'log' | 'state' | 'nodeId'>,
    private readonly cursors: Cursors,
  ) {
    core.links.service.on(ATTENDEES, () => this.#own());
  }

  /** The nodes are asked after this call, so the answer is no older than what the caller has seen. */
  take(): Promise<Attendance> {
    this.#next ??= sleep(GATHER_MS).then(() => {
      this.#next = undefined;
      return this.#ask();
    });
    return this.#next;
  }

  async #ask(): Promise<Attendance> {
    const { links, log, state, nodeId } = this.core;
    const others = state.members.list().filter(({ id }) => id !== nodeId);
    const timeout = sleep(ANSWER_MS_MAX, undefined, { ref: false });
    const ask = (node: string) =>
      links.ask(node, ATTENDEES, null).catch((error) => void log.warn({ node, err: error }, 'a roll call failed'));
    const answers = await Promise.all(others.map(({ id }) => Promise.race([ask(id), timeout])));
    const attendees = [this.#own(), ...answers].flatMap((answer) => answer ?? []);
    return {
      consumers: new Set(attendees.map(([consumer]) => consumer)),
      readers: new Set(attendees.map(([, reader]) => reader)),
      isComplete: !answers.includes(undefined),
    };
  }

  #own(): Attendees {
    return this.cursors.streams().flatMap((stream) => {
      const attendance = stream instanceof ConsumerStream ? stream.attendance : undefined;
      return attendance ? [attendance] : [];
    });
  }
}
