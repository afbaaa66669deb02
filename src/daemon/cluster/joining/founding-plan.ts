import type { Profile } from '../roster.js';
import type { SeedState } from './application.js';

/** What one seed answered, or why it did not. */
export type SeedAnswer = { readonly seed: string } & ({ readonly state: SeedState } | { readonly failure: string });

export type FormationStep =
  | { readonly action: 'join'; readonly seeds: string[] }
  /** The first profile is the founder's own. */
  | { readonly action: 'found'; readonly profiles: Profile[] }
  | { readonly action: 'wait'; readonly reason: string }
  | { readonly action: 'refuse'; readonly reason: string };

/**
 * What a node that belongs to no cluster does next. A cluster is founded only when every seed has said that it belongs
 * to none, and then by the one seed that they all agree on. So a node that has lost its disk can never found a second.
 *
 * @param answers One for each seed, in the order of their addresses.
 */
export function nextFormationStep(
  answers: readonly SeedAnswer[],
  own: { readonly applicant: string | undefined; readonly hasData: boolean },
): FormationStep {
  const members = answers.filter((answer) => 'state' in answer && answer.state.isMember).map(({ seed }) => seed);
  if (members.length > 0) {
    if (!own.hasData) return { action: 'join', seeds: members };
    return {
      action: 'refuse',
      reason: `${members[0]} already belongs to a cluster, and joining it would replace the data in this directory`,
    };
  }
  const failures = answers.flatMap((answer) => ('failure' in answer ? `${answer.seed} (${answer.failure})` : []));
  if (failures.length > 0) return { action: 'wait', reason: `no answer from ${failures.join(', ')}` };

  const seeds = answers.map(({ seed }) => seed).join();
  const answered = answers.flatMap((answer) =>
    'state' in answer && !answer.state.isMember ? { seed: answer.seed, ...answer.state } : [],
  );
  const dissenter = answered.find((answer) => answer.seeds.join() !== seeds);
  if (dissenter) return { action: 'wait', reason: `${dissenter.seed} has other --seeds: ${dissenter.seeds.join()}` };

  // Two seeds may be two names of one node.
  const nodes = [...new Map(answered.map((answer) => [answer.profile.applicant, answer])).values()];
  const withData = nodes.filter(({ hasData }) => hasData);
  if (withData.length > 1) {
    const names = withData.map(({ seed }) => seed).join(' and ');
    return {
      action: 'refuse',
      reason: `${names} each hold a single node's data, and a cluster can begin with only one's`,
    };
  }
  const founder = withData[0] ?? nodes[0];
  if (!founder || nodes.length < 2) {
    return {
      action: 'refuse',
      reason:
        'founding a cluster takes at least two seeds, since one alone could not tell a first start from a lost disk. For a cluster of one, use --cluster',
    };
  }
  if (founder.profile.applicant !== own.applicant) {
    return { action: 'wait', reason: `${founder.seed} is to found the cluster` };
  }
  return {
    action: 'found',
    profiles: [founder, ...nodes.filter((node) => node !== founder)].map(({ profile }) => profile),
  };
}
