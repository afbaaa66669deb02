import type { Timestamp } from 'mongodb';
import { timestampJson } from '../ejson/timestamp.js';
import { formatElapsed, formatTime } from '../units.js';
import type { Admin } from './admin.js';

export interface TokenFacts {
  clusterTime: Timestamp;
  clusterId: string;
  kind: 'event' | 'invalidate' | 'progress';
  fragment?: number;
  /** How many documents its snapshot had passed, if that was under way. */
  copied?: number;
  ofConsumer: boolean;
  resumes: boolean;
  /** Why it does not. */
  reason?: string;
  isForeign: boolean;
  headroomMs: number;
  oldestTime: Timestamp;
}

export const inspectToken = (admin: Admin, token: string): Promise<TokenFacts> =>
  admin.run({ teselaToken: { _data: token } });

const secondsUntil = ({ headroomMs }: TokenFacts): number => Math.floor((Date.now() + headroomMs) / 1000);

/** For `--json`. */
export function toTokenResult(token: string, facts: TokenFacts) {
  const { clusterTime, clusterId, kind, fragment, copied, ofConsumer, resumes, reason, headroomMs } = facts;
  return {
    token,
    time: new Date(clusterTime.t * 1000),
    clusterTime: timestampJson(clusterTime),
    clusterId,
    kind,
    fragment,
    copied,
    ofConsumer,
    resumes,
    reason,
    resumesUntil: resumes ? new Date(secondsUntil(facts) * 1000) : null,
    headroomMs,
  };
}

export function describeToken(facts: TokenFacts): [label: string, text: string][] {
  const { clusterTime, kind, fragment, copied, ofConsumer } = facts;
  const subject = {
    event: fragment ? `fragment ${fragment} of an event` : 'an event',
    invalidate: 'the end of a stream at a drop or a rename, which only startAfter continues past',
    progress: 'a point between changes',
  }[kind];
  const marks = [
    subject,
    ...(copied === undefined ? [] : [`${copied} documents into a snapshot`]),
    ...(ofConsumer ? ["in a consumer's stream"] : []),
  ];
  return [
    ['Time', `${formatTime(clusterTime.t)}, Timestamp(${clusterTime.t}, ${clusterTime.i})`],
    ['Marks', marks.join(', ')],
    ['Cluster', facts.clusterId],
    ['Resumes', describeFate(facts)],
  ];
}

function describeFate(facts: TokenFacts): string {
  if (facts.isForeign) return `no: ${facts.reason}`;
  if (!facts.resumes) return `no: ${facts.reason}, which reaches back to ${formatTime(facts.oldestTime.t)}`;
  // The token is older than the retention, so its history is there only because a consumer holds it.
  if (facts.headroomMs === 0) return 'yes, for as long as a consumer holds its history';
  return `yes, until ${formatTime(secondsUntil(facts))} (${formatElapsed(facts.headroomMs)} from now)`;
}
