import { startOfSecond } from '../../engine/base/time/cluster-time.js';
import { THE_END } from '../../engine/services/rebuild/replay.js';
import { parseTokenText } from '../../engine/storage/history/token.js';
import { clusterTimeOf } from '../events/cluster-time.js';
import { parseMoment } from '../events/moment.js';
import { findToken } from '../events/token.js';
import { Failure } from '../failure.js';
import type { RestorePoint } from './parts.js';

/** Reads `--until`: a resume token, which stands for its event's whole commit, or a time. */
export function parseRestorePoint(text: string, nowMs: number): RestorePoint {
  const token = findToken(text);
  if (token) {
    const { time, clusterId } = partsOf(token);
    return { ...exactly(time), clusterId };
  }
  const { seconds, increment, wallMs } = parseMoment(text, nowMs);
  if (increment !== undefined) return exactly(clusterTimeOf({ t: seconds, i: increment }));
  const latest = { time: startOfSecond(seconds + 1) - 1, wallMs: wallMs ?? THE_END.wallMs };
  if (wallMs !== undefined) return { earliest: latest, latest };
  return { earliest: { time: startOfSecond(seconds), wallMs: seconds * 1000 }, latest };
}

function exactly(time: number): RestorePoint {
  const instant = { ...THE_END, time };
  return { earliest: instant, latest: instant };
}

function partsOf(token: string) {
  try {
    return parseTokenText(token);
  } catch (error) {
    throw new Failure('usage', `${(error as Error).message}.`);
  }
}
