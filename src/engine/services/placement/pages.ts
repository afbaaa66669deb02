import type { Namespace } from '../../base/namespace.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { ReadCore } from '../../cluster/core.js';
import { ReplicaRead } from '../../cluster/replica-read.js';
import { segmentOf } from '../../cluster/subjects.js';
import type { Operations } from '../../storage/history/events/event.js';
import { packEvent, unpackEvent } from '../../storage/history/events/packed-event.js';
import { type Page, type Selection, selects } from '../../storage/history/events/selection.js';
import { comparePositions, endOf, type Position } from '../../storage/history/token.js';
import type { Segment } from '../../storage/state/segments.js';

// Reads history from whichever node has it.

interface PageRequest {
  readonly time: ClusterTime;
  readonly position: Position;
  readonly wanted: readonly (readonly [Namespace, Operations])[];
  readonly terms: Pick<Selection, 'partition' | 'wantsImages' | 'keyHashes' | 'readsExpired'>;
}

/** A selection is code, so the reader first learns which namespaces there are, and then says what it wants of each. */
const NAMESPACES = new ReplicaRead(
  'namespaces',
  ({ replica }, { segment }: { time: ClusterTime; segment: ClusterTime }) =>
    replica.history.archive.files.get(segment) ? { reply: replica.history.namespacesSince(segment) } : null,
);

const PAGE = new ReplicaRead('page', ({ replica }, { position, wanted, terms }: PageRequest) => {
  const operations = new Map(wanted);
  const namespace = wanted.length === 1 ? wanted[0]?.[0] : undefined;
  const selection = { ...terms, namespace, operationsOf: (name: Namespace) => operations.get(name) ?? 0 };
  const page = replica.history.read(position, selection);
  if (!page) return null;
  const events = page.events.map((event) => packEvent(event, terms.wantsImages));
  return { reply: { events, through: { time: page.through.time, index: page.through.index } } };
});

export const PAGE_READS = [NAMESPACES, PAGE];

/** The page that begins right after the position, which must be before the last applied commit's end. */
export function readPage(core: ReadCore, position: Position, selection: Selection): Page | Promise<Page> {
  return core.replica.history.read(position, selection) ?? fetchPage(core, position, selection);
}

async function fetchPage(core: ReadCore, position: Position, selection: Selection): Promise<Page> {
  const { history, time } = core.replica;
  const { namespace, partition, wantsImages, keyHashes, readsExpired } = selection;
  const segment = history.segmentsAfter(position, 1)[0] as Segment;
  const about = segmentOf(core, segment);
  // Only this segment's namespaces are sure to be listed, and nothing may be delivered before it is applied here.
  const end = endOf(namespace ? time : segment.through);
  const names = namespace ? [namespace] : await NAMESPACES.ask(core, { time, segment: segment.id }, about);
  const wanted = names.map((name) => [name, selection.operationsOf(name)] as const).filter(([, bits]) => bits !== 0);
  const start = comparePositions(position, endOf(segment.id - 1)) < 0 ? endOf(segment.id - 1) : position;
  const from = { time: start.time, index: start.index };
  const page = await PAGE.ask(
    core,
    { time, position: from, wanted, terms: { partition, wantsImages, keyHashes, readsExpired } },
    about,
  );
  const through = comparePositions(page.through, end) < 0 ? page.through : end;
  const events = page.events.map(unpackEvent);
  return {
    through,
    events: events.filter((event) => comparePositions(event, through) <= 0 && selects(selection, event)),
  };
}
