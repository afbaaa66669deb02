import type { Checkpointer } from '../checkpoint/checkpointer.js';
import type { Archive } from '../history/archive/archive.js';
import type { SegmentFiles } from '../history/archive/files.js';
import type { History } from '../history/history.js';
import type { LiveTail } from '../history/tail.js';
import type { StoreView } from '../store/store-view.js';
import type { Arrivals } from './arrivals.js';
import type { DocumentApplier } from './documents.js';
import type { Replica } from './replica.js';
import type { Watermark } from './watermark.js';

/** A replica without the means to change it. Only the apply loop is given the replica itself. */
export interface ReplicaView
  extends Readonly<Pick<Replica, 'state' | 'time' | 'snapshotFloor' | 'saved' | 'unsavedBytes'>> {
  readonly checkpointer: Readonly<Pick<Checkpointer, 'hasWork' | 'isPressed'>>;
  readonly store: StoreView;
  readonly history: HistoryView;
  readonly documents: Pick<DocumentApplier, 'offerEntries'> & { readonly arrivals: Pick<Arrivals, 'of'> };
  readonly appliedTime: Pick<Watermark, 'reached'>;
  readonly appliedPosition: Pick<Watermark, 'reached'>;
}

export interface HistoryView extends Omit<History, 'add' | 'beginSaving' | 'endSaving' | 'tail' | 'archive'> {
  readonly tail: Pick<LiveTail, 'after' | 'read'>;
  readonly archive: Pick<Archive, 'blocksOf' | 'check'> & {
    readonly files: Pick<SegmentFiles, 'all' | 'bytes' | 'files' | 'get' | 'locate' | 'read'>;
  };
}
