import { formatDuration, formatSize, formatTime } from '../units.js';
import type { Admin } from './admin.js';

/** Cutting off more than this is rarely meant: it is what typing 48m for 48h does. */
const UNCONFIRMED_LOSS_SECONDS_MAX = 60 * 60;

/** What a shorter retention deletes. */
export interface Loss {
  bytes: number;
  description: string;
  needsConfirming: boolean;
}

export async function previewLoss(admin: Admin, retains: 'history' | 'images', seconds: number): Promise<Loss> {
  const [older, muchOlder] = await Promise.all([
    admin.previewRetention(seconds),
    admin.previewRetention(seconds + UNCONFIRMED_LOSS_SECONDS_MAX),
  ]);
  const [bytes = 0, muchOlderBytes = 0] = [older, muchOlder].map(
    (preview) => preview.imageBytes + (retains === 'history' ? preview.bytes : 0),
  );
  const age = formatDuration(seconds * 1000);
  const consequence =
    retains === 'history'
      ? `Streams will not resume from before ${formatTime(older.oldestTime.t)}.`
      : 'Their events stay.';
  return {
    bytes,
    description:
      bytes > 0
        ? `${formatSize(bytes)} of ${retains} older than ${age} will be deleted. ${consequence}`
        : `${formatSize(0)} of ${retains} will be deleted now: nothing is older than ${age} yet.`,
    needsConfirming: muchOlderBytes > 0,
  };
}
