import { isOtherRelease, MIXED_RELEASES } from '../peers/dial.js';
import { askAsStranger } from '../peers/stranger.js';
import type { RosterNode } from './roster.js';

const DEADLINE_MS = 3000;

/** What is thrown at a node that would run beside nodes of another release. */
export class MixedReleases extends Error {}

/** Throws if any of the nodes is running a release that this one cannot work with. The handshake is enough to tell. */
export async function checkReleases(nodes: readonly RosterNode[]): Promise<void> {
  const differs = ({ peerAddress }: RosterNode) =>
    askAsStranger(peerAddress, () => ({}), DEADLINE_MS).then(() => false, isOtherRelease);
  const verdicts = await Promise.all(nodes.map(differs));
  const others = nodes.filter((_, at) => verdicts[at]).map(({ id }) => id);
  if (others.length > 0) {
    throw new MixedReleases(`Another release of Tesela is running on ${others.join(' and ')}. ${MIXED_RELEASES}`);
  }
}
