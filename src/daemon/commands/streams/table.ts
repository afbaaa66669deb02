import { teselaKillStream, teselaStreams } from './streams.js';

export const STREAM_COMMANDS = { teselaKillStream, teselaStreams };
