import type { Admission } from '../../../cluster/admission.js';
import type { WriteCore } from '../../../cluster/core.js';
import type { PendingIntents } from '../intents.js';
import type { Evictor } from './eviction.js';
import type { Locks } from './locks.js';

/** What this node's plain writes and transactions share. */
export interface WriteServices {
  readonly core: WriteCore;
  readonly pending: PendingIntents;
  readonly locks: Locks;
  readonly admission: Admission;
  readonly evictor: Evictor;
}
