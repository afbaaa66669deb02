import type { Doc } from '../../engine/base/bson/document.js';
import { describeTime } from '../../engine/base/time/cluster-time.js';
import type { DamagedRange } from '../../engine/services/rebuild/documents.js';
import type { IndexChange } from '../../engine/services/rebuild/indexes.js';
import { describeKey } from '../admin/key-names.js';
import { idOf } from '../ejson/raw.js';
import { toJson } from '../ejson/write.js';
import { clusterTimeJson } from '../events/cluster-time.js';
import { JsonText } from '../output/result.js';
import { formatCount, formatNumber, formatSize } from '../units.js';
import type { NewCluster } from './rebuilding.js';

const keyJson = (bound: Doc): string => toJson(idOf(bound.toBytes()));

const isLost = (range: DamagedRange) => range.isLost;
const isStale = (range: DamagedRange) => !range.isLost;

const rangeJson = ({ namespace, min, max, had, hadIsEstimate, has, staleFrom }: DamagedRange) => ({
  namespace,
  min: new JsonText(keyJson(min)),
  max: new JsonText(keyJson(max)),
  had: { ...had, isEstimate: hadIsEstimate },
  has,
  from: staleFrom && { node: staleFrom.node, time: clusterTimeJson(staleFrom.time) },
});

/** For `--json`. */
export const toRecoveryResult = (recovery: NewCluster) => ({
  clusterId: recovery.clusterId,
  formerClusterId: recovery.formerClusterId,
  time: clusterTimeJson(recovery.time),
  laterWritesMayBeLost: true,
  survivors: recovery.sources.map(({ node, time }) => ({ node, time: clusterTimeJson(time) })),
  lostRanges: recovery.ranges.filter(isLost).map(rangeJson),
  staleRanges: recovery.ranges.filter(isStale).map(rangeJson),
  changedIndexes: recovery.indexes,
  lostHistory: recovery.history ? { ...recovery.history, through: clusterTimeJson(recovery.history.through) } : null,
  brokenConsumers: recovery.consumers,
});

function describeRange({ namespace, min, max, had, hadIsEstimate, has, staleFrom }: DamagedRange): string {
  const span = `${namespace} from ${describeKey(keyJson(min))} to ${describeKey(keyJson(max))}`;
  const before = `${hadIsEstimate ? 'about ' : ''}${formatCount(had.documents, 'document')} (${formatSize(had.bytes)})`;
  const origin = staleFrom ? `, as ${staleFrom.node} had them at ${describeTime(staleFrom.time)}` : '';
  return `${span} had ${before}, and now has ${formatNumber(has.documents)}${origin}`;
}

const INDEX_PROBLEMS: Record<IndexChange['problem'], string> = {
  dropped: 'is dropped, because a document does not fit it',
  duplicated: 'was unique and now has duplicates; it still refuses new ones',
};

const section = (heading: string, lines: readonly string[]): string[] =>
  lines.length > 0 ? ['', heading, ...lines.map((line) => `  ${line}`)] : [];

/** As lines. */
export function describeRecovery(recovery: NewCluster): string[] {
  const { formerClusterId, clusterId, time, sources, ranges, indexes, history, consumers } = recovery;
  const damage = [
    ...section(
      'These ranges are lost, in whole or in part, because no survivor holds them:',
      ranges.filter(isLost).map(describeRange),
    ),
    ...section(
      'These ranges are from a survivor that was behind, and may lack later changes:',
      ranges.filter(isStale).map(describeRange),
    ),
    ...section(
      'These indexes did not agree with those older documents:',
      indexes.map(({ namespace, name, problem }) => `${name} of ${namespace} ${INDEX_PROBLEMS[problem]}`),
    ),
    ...(ranges.length > 0
      ? ['', 'Streams of those collections fail when they reach the recovery. Their readers must copy them again.']
      : []),
    ...(history
      ? [
          '',
          `No survivor holds ${formatCount(history.segments, 'segment')} of history, so streams resume only after ` +
            `${describeTime(history.through)}.`,
        ]
      : []),
    ...section('These consumers cannot go on. Drop them, and start them again:', consumers),
  ];
  const nodes = sources.map(({ node }) => node).join(', ');
  return [
    `Recovered the cluster ${formerClusterId} from ${nodes} to ${describeTime(time)}, with the new id ${clusterId}.`,
    'Writes that were acknowledged after that time, if there were any, are lost.',
    ...(damage.length > 0 ? damage : ['Every range, and all history up to that time, was recovered.']),
  ];
}
