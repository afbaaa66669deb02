import { CommandError } from '../../base/errors.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import type { ReadCore } from '../../cluster/core.js';
import { ALL_OPERATIONS, imageLengthOf, lengthOf } from '../../storage/history/events/event.js';
import { type PackedEvent, packEvent } from '../../storage/history/events/packed-event.js';
import type { Selection } from '../../storage/history/events/selection.js';
import { endOf } from '../../storage/history/token.js';
import { scanHistory } from '../streams/scan.js';
import { PIECE_BYTES } from './files.js';
import { CARRIED_MAPS, type CarriedState, encodeFrame } from './frames.js';

/** Of events and images before compression. A frame ends with the event that takes it past this. */
const FRAME_BYTES = 512 * 1024;

const EVERY_EVENT: Selection = {
  namespace: undefined,
  partition: undefined,
  wantsImages: true,
  operationsOf: () => ALL_OPERATIONS,
};

export interface Increment {
  /** It holds every commit up to this time. */
  readonly time: ClusterTime;
  /** Its file. Reading fails with `ChangeStreamHistoryLost` if history expires from under it. */
  readonly pieces: AsyncIterable<Buffer>;
}

/** All that this node has applied since an earlier backup. It freezes nothing, and reads only history that is new. */
export function incrementAfter(core: ReadCore, after: ClusterTime, operation: Pick<Operation, 'pause'>): Increment {
  const { time, history } = core.replica;
  if (after > time) throw new CommandError('ChangeStreamHistoryLost', 'The earlier backup is later than the cluster');
  history.checkHeld(endOf(after));
  const stateFrame = encodeFrame({ state: carriedStateOf(core) });

  async function* frames() {
    let [events, bytes] = [[] as PackedEvent[], 0];
    for await (const page of scanHistory(core, EVERY_EVENT, { after: endOf(after), through: endOf(time) }, operation)) {
      for (const event of page.events) {
        events.push(packEvent(event, true));
        bytes += lengthOf(event) + imageLengthOf(event);
        if (bytes < FRAME_BYTES) continue;
        yield encodeFrame({ events });
        [events, bytes] = [[], 0];
        await operation.pause();
      }
    }
    yield encodeFrame({ events });
    yield stateFrame;
  }
  return { time, pieces: inPieces(frames()) };
}

function carriedStateOf({ replica, state }: ReadCore): CarriedState {
  const { settings, historyFloor, imageFloor } = state.head;
  const maps = Object.fromEntries(CARRIED_MAPS.map((kind) => [kind, [...replica.store.maps.named(kind).entries()]]));
  return { settings, historyFloor, imageFloor, maps };
}

/** Cuts frames into pieces, because one event with its images may be larger than a reply. */
async function* inPieces(frames: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const frame of frames) {
    for (let start = 0; start < frame.length; start += PIECE_BYTES) yield frame.subarray(start, start + PIECE_BYTES);
  }
}
