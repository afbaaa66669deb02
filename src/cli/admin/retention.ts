import type { Timestamp } from 'mongodb';
import { formatDuration, formatElapsed, formatSize, formatTime } from '../units.js';
import type { Admin, Retained } from './admin.js';
import { type ConsumerInfo, describeFollowed } from './consumers.js';
import { describeWatched, type StreamInfo } from './streams.js';

/** Cutting off more than this is rarely meant: it is what typing 48m for 48h does. */
const UNCONFIRMED_LOSS_SECONDS_MAX = 60 * 60;
const NAMED_READERS_MAX = 20;

/** What a shorter retention would delete, the oldest time that would remain, and the readers that it would strand. */
interface RetentionPreview {
  bytes: number;
  imageBytes: number;
  oldestTime: Timestamp;
  streams: StreamInfo[];
  consumers: ConsumerInfo[];
  unreachable: string[];
}

/** What a shorter retention deletes. */
export interface Loss {
  bytes: number;
  /** The streams, by id, and the consumers, by name, that could not go on. */
  stranded: { streams: string[]; consumers: string[] };
  description: string;
  needsConfirming: boolean;
}

export async function previewLoss(admin: Admin, retains: Retained, seconds: number): Promise<Loss> {
  const preview = (seconds: number) => admin.run<RetentionPreview>({ teselaRetentionPreview: 1, seconds, retains });
  const [older, muchOlder] = await Promise.all([preview(seconds), preview(seconds + UNCONFIRMED_LOSS_SECONDS_MAX)]);
  const [bytes = 0, muchOlderBytes = 0] = [older, muchOlder].map(
    ({ bytes, imageBytes }) => imageBytes + (retains === 'images' ? 0 : bytes),
  );
  const readers = describeStranded(older);
  const mayStrand = readers.length > 0 || (retains === 'history' && bytes > 0 && older.unreachable.length > 0);
  return {
    bytes,
    stranded: { streams: older.streams.map(({ id }) => id), consumers: older.consumers.map(({ name }) => name) },
    description: [
      describeDeletion(older, retains, bytes, formatDuration(seconds * 1000)),
      ...(readers.length > 0 ? ['These have not read that far, and could not go on:'] : []),
      ...readers.slice(0, NAMED_READERS_MAX),
      ...(readers.length > NAMED_READERS_MAX ? [`  and ${readers.length - NAMED_READERS_MAX} more`] : []),
      ...(older.unreachable.length > 0
        ? [`The streams of ${older.unreachable.join(', ')} could not be checked, because no answer came.`]
        : []),
    ].join('\n'),
    needsConfirming: muchOlderBytes > 0 || mayStrand,
  };
}

function describeDeletion({ oldestTime }: RetentionPreview, retains: Retained, bytes: number, age: string): string {
  const kind = retains === 'images' ? 'images' : 'history';
  if (bytes === 0) return `${formatSize(0)} of ${kind} will be deleted now: nothing older than ${age} is due to go.`;
  const consequence =
    retains === 'images' ? 'Their events stay.' : `Streams will not resume from before ${formatTime(oldestTime.t)}.`;
  return `${formatSize(bytes)} of ${kind} older than ${age} will be deleted. ${consequence}`;
}

function describeStranded({ streams, consumers }: RetentionPreview): string[] {
  const line = (reader: string, follows: string, lagMs: number) =>
    `  ${reader}, on ${follows}, ${formatElapsed(lagMs)} behind`;
  return [
    ...consumers.map((consumer) => line(`the consumer ${consumer.name}`, describeFollowed(consumer), consumer.lagMs)),
    ...streams.map(({ id, appName, client, scope, partition, lagMs }) =>
      line(`the stream ${id} of ${appName ?? client}`, describeWatched(scope, partition), lagMs),
    ),
  ];
}
