import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nextStep, objectionToRemoving, votersFor } from '../../src/daemon/cluster/voters/plan.js';

const ROLES = { V: 'voter', L: 'learner', N: 'none' };

/** A word for each node: its role's letter, and any of down, absent, lost, leaving, leader, far and @zone after dots. */
const clusterOf = (text) =>
  text.split(' ').map((word, at) => {
    const [role, ...facts] = word.split('.');
    return {
      id: `n${at + 1}`,
      role: ROLES[role],
      zone: facts.find((fact) => fact.startsWith('@')),
      isReady: !['down', 'absent', 'lost'].some((fact) => facts.includes(fact)),
      isAbsent: facts.includes('absent'),
      isLost: facts.includes('lost'),
      isLeaving: facts.includes('leaving'),
      isLeader: facts.includes('leader'),
      avoidsLeading: facts.includes('far'),
    };
  });

const votersOf = (nodes) => nodes.filter(({ role }) => role === 'voter');
const hasMajority = (nodes) => 2 * votersOf(nodes).filter(({ isReady }) => isReady).length > votersOf(nodes).length;

/** Takes steps until there is none, as etcd and sound machines would, and checks that each is allowed and safe. */
function settle(nodes) {
  const steps = [];
  for (let step = nextStep(nodes); step; step = nextStep(nodes)) {
    const node = nodes.find(({ id }) => id === step.id);
    if (step.action === 'add') {
      expect(nodes.map(({ role }) => role)).not.toContain('learner');
      expect(node).toMatchObject({ role: 'none', isReady: true, isLeaving: false });
      Object.assign(node, { role: 'learner', isReady: false });
    } else if (step.action === 'await') {
      node.isReady = true;
    } else if (step.action === 'promote') {
      expect(node).toMatchObject({ role: 'learner', isReady: true, isLeaving: false });
      node.role = 'voter';
    } else {
      const isUp = node.isReady || node.isLost;
      Object.assign(node, { role: 'none', isReady: isUp, isAbsent: !isUp && node.isAbsent, isLost: false });
    }
    expect(hasMajority(nodes)).toBe(true);
    expect(steps.push(`${step.action} ${step.id}`)).toBeLessThan(40);
  }
  return steps.filter((step) => !step.startsWith('await')).join(', ');
}

test.each([
  ['V N', ''],
  ['V N N', 'add n2, promote n2, add n3, promote n3'],
  ['V N N.down', ''],
  ['V V V N', ''],
  ['V V V N N N', 'add n4, promote n4, add n5, promote n5'],
  ['V V V N.far N N', 'add n5, promote n5, add n6, promote n6'],
  ['V V V N N.down', ''],
  ['V V V.down N', ''],
  ['V V V.absent', ''],
  ['V V V.absent N', 'add n4, remove n3, promote n4'],
  ['V V V L', 'remove n4'],
  ['V V V.lost', 'remove n3, add n3, promote n3'],
  ['V V.down V.lost', ''],
  ['V V V.leaving N', 'add n4, promote n4, remove n3'],
  ['V V V.leaving.down N', 'remove n3, add n4, promote n4'],
  ['V V V.leaving', 'remove n3, remove n2'],
  ['V.leaving N', 'add n2, promote n2, remove n1'],
  ['V.leaving N.down', ''],
  ['V.leaving V V V V.leader', 'remove n1, remove n4'],
  ['V.leaving V.down V V V', 'remove n2, remove n1'],
  ['V V N.down', ''],
  ['V V N.absent', 'remove n2'],
  ['V V L.absent N', 'remove n3, add n4, promote n4'],
  ['V.@a N.@a N.@b N.@c', 'add n3, promote n3, add n4, promote n4'],
  ['V.@a V.@a V.@b N.@c', 'add n4, promote n4, remove n2'],
  ['V.@a V.@a V.@b N.@b', ''],
  ['V.@a V.@a.down V.@b N.@c', ''],
  ['V.@a V.@b V.@c N.@a N.@a', ''],
  ['V.@a V.@b V.@c N.@a N.@a N.@b', 'add n4, promote n4, add n6, promote n6'],
  ['V.@a V.@a V.@a V.@b V.@c', 'remove n3, remove n2'],
  ['V.@a V.@b V.@c.absent N.@a', 'add n4, remove n3, promote n4'],
])('%s takes the steps: %s', (cluster, steps) => {
  expect(settle(clusterOf(cluster))).toBe(steps);
});

const clusters = (healths) =>
  fc
    .array(
      fc.tuple(
        fc.constantFrom(...'VVVNNL'),
        fc.constantFrom(...healths),
        fc.constantFrom('', '', '.leaving', '.far'),
        fc.constantFrom('', '.@a', '.@a', '.@b', '.@c'),
      ),
      {
        minLength: 1,
        maxLength: 9,
      },
    )
    .map((words) => clusterOf(words.map((word) => word.join('').replace('N.lost', 'N')).join(' ')))
    .filter((nodes) => hasMajority(nodes) && nodes.filter(({ role }) => role === 'learner').length <= 1);

test('from any state, the steps keep a majority and come to an end', () => {
  const anyState = clusters(['', '', '', '.down', '.absent', '.lost']);
  fc.assert(
    fc.property(anyState, (nodes) => void settle(nodes)),
    { seed: 1, numRuns: 1000 },
  );
});

test('when every machine is up, the steps end with one, three or five sound voters and no learner, and outlast any one of three zones', () => {
  const endsInOrder = (nodes) => {
    const staying = nodes.filter(({ isLeaving }) => !isLeaving);
    fc.pre(staying.length > 0);
    settle(nodes);
    const members = nodes.filter(({ role }) => role !== 'none');
    const sound = { role: 'voter', isReady: true, isLeaving: false };
    expect(members).toMatchObject(Array(votersFor(staying)).fill(sound));
    const zones = new Set(staying.map(({ id, zone }) => zone ?? id));
    for (const lost of zones.size >= 3 ? zones : []) {
      expect(2 * members.filter(({ id, zone }) => (zone ?? id) !== lost).length).toBeGreaterThan(members.length);
    }
  };
  fc.assert(fc.property(clusters(['', '', '', '.lost']), endsInOrder), { seed: 1, numRuns: 1000 });
});

test.each([
  ['V V V.down', /no majority, because n3 cannot be reached/],
  ['V N.down N.down', /because n2 and n3 cannot be reached/],
  ['V N.leaving', /every other node is leaving/],
  ['V N', undefined],
  ['V.down V V', undefined],
  ['N V V V.down', undefined],
  ['V V V V V.down', undefined],
])('removing the first of %s meets the objection %s', (cluster, objection) => {
  expect(objectionToRemoving('n1', clusterOf(cluster))).toEqual(objection && expect.stringMatching(objection));
});
