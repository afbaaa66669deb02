import { teselaAck, teselaConsumers, teselaDropConsumer, teselaHeartbeat, teselaSeekConsumer } from './consumers.js';
import { teselaRetentionPreview } from './retention.js';
import { teselaKillStream, teselaStreams } from './streams.js';
import { teselaHistory, teselaToken } from './token.js';

export const STREAM_COMMANDS = {
  teselaAck,
  teselaConsumers,
  teselaDropConsumer,
  teselaHeartbeat,
  teselaHistory,
  teselaKillStream,
  teselaRetentionPreview,
  teselaSeekConsumer,
  teselaStreams,
  teselaToken,
};
