import { join } from 'node:path';
import { type Instant, isLater } from '../../engine/services/rebuild/replay.js';
import { clusterTimeOf } from '../events/cluster-time.js';
import { Failure } from '../failure.js';
import { formatTime } from '../units.js';
import { damaged, isIncrement, type Manifest, readManifest, toBackupResult } from './manifest.js';

// The first backup into a directory is a base: the nodes' files. Each later one adds a numbered folder, with a manifest
// of its own. That is an increment, which holds the history since the part before it, or after a gap a new base. The
// first manifest counts the later parts, so replacing it is what makes a new part count.

const LATER_FOLDER = 'later';

export const folderOfPart = (directory: string, number: number): string =>
  number === 0 ? directory : join(directory, LATER_FOLDER, String(number).padStart(8, '0'));

export interface Part {
  readonly folder: string;
  readonly manifest: Manifest;
}

/** A base and the increments that continue it. */
export type Chain = readonly [base: Part, ...increments: Part[]];

/** A moment to restore to. Given as a whole second, it stands for all the commits of that second. */
export interface RestorePoint {
  readonly earliest: Instant;
  readonly latest: Instant;
  /** Set if it came from a resume token. */
  readonly clusterId?: string;
}

export function instantOf({ time, wallMs = 0 }: Manifest): Instant {
  return { time: clusterTimeOf(time.$timestamp), wallMs };
}

export async function readPart(directory: string, number: number): Promise<Part> {
  const folder = folderOfPart(directory, number);
  return { folder, manifest: await readManifest(folder) };
}

/** What a directory holds, oldest first. A damaged part ends its chain, and is given in its place. */
export async function readChains(directory: string): Promise<(Chain | Failure)[]> {
  const first = await readPart(directory, 0);
  if (isIncrement(first.manifest)) {
    throw new Failure(
      'failed',
      `${directory} is only one part of a backup.`,
      'Name the directory that `tesela backup` was given.',
    );
  }
  const chains: ([Part, ...Part[]] | Failure)[] = [[first]];
  for (let number = 1; number <= (first.manifest.laterParts ?? 0); number++) {
    const last = chains.at(-1) as [Part, ...Part[]] | Failure;
    try {
      const part = await readPart(directory, number);
      if (part.manifest.clusterId !== first.manifest.clusterId) throw damaged(part.folder, 'it is of another cluster');
      if (!isIncrement(part.manifest)) chains.push([part]);
      else if (last instanceof Failure) continue;
      else if (continues(part, last.at(-1) as Part)) last.push(part);
      else throw damaged(part.folder, 'it does not continue the part before it');
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      chains.push(error);
    }
  }
  return chains;
}

const continues = ({ manifest: { after } }: Part, { manifest: { time } }: Part): boolean =>
  after?.$timestamp.t === time.$timestamp.t && after.$timestamp.i === time.$timestamp.i;

/** The parts that a restore needs: without a target, the last chain whole. */
export function chooseChain(
  directory: string,
  chains: readonly (Chain | Failure)[],
  target: RestorePoint | undefined,
): Chain {
  const begins = (chain: Chain | Failure) =>
    !(chain instanceof Failure) && !(target && isLater(instantOf(chain[0].manifest), target.latest));
  const at = chains.findLastIndex(begins);
  const [chain, next] = [chains[at] as Chain | undefined, chains[at + 1]];
  if (chain && !target && !next) return chain;
  if (chain && target) {
    const clusterId = target.clusterId ?? chain[0].manifest.clusterId;
    if (clusterId !== chain[0].manifest.clusterId) {
      throw new Failure(
        'failed',
        `The token is of the cluster ${clusterId}, but this is a backup of ${chain[0].manifest.clusterId}.`,
      );
    }
    const reaches = ({ manifest }: Part, { time, wallMs }: Instant) =>
      instantOf(manifest).time >= time || instantOf(manifest).wallMs >= wallMs;
    // A part that ends at the very moment has all of it, so damage in the next must not stand in the way.
    const suffices = (end: Instant) => isLater(end, target.latest) || end.time === target.latest.time;
    const last = chain.findIndex(({ manifest }) => suffices(instantOf(manifest)));
    if (last >= 0 || reaches(chain.at(-1) as Part, target.earliest))
      return chain.slice(0, last < 0 ? undefined : last + 1) as unknown as Chain;
  }
  if (next instanceof Failure) throw next;
  const spans = chains.flatMap((each) => (each instanceof Failure ? [] : describeSpan(each)));
  throw new Failure(
    'failed',
    `The backup in ${directory} does not cover that moment. It covers ${spans.join(', and ')}.`,
    'Without --until, a restore gives the latest state that it has.',
  );
}

export function describeSpan(chain: Chain): string {
  const [from, to] = [chain[0], chain.at(-1) as Part].map(({ manifest }) => formatTime(manifest.time.$timestamp.t));
  return chain.length === 1 ? `only ${from}` : `${from} to ${to}`;
}

/** For `--json`: the last part with the files of all, and the stretches of time that the chains cover. */
export function toChainResult(chains: readonly Chain[]) {
  const manifests = chains.flat().map(({ manifest }) => manifest);
  const files = manifests.flatMap((manifest) => manifest.files);
  return {
    backup: toBackupResult({ ...(manifests.at(-1) as Manifest), files }),
    covers: chains.map((chain) => ({ from: chain[0].manifest.time, to: (chain.at(-1) as Part).manifest.time })),
  };
}
