import type { Random } from '../../src/cli/verify/random.js';
import { agree, answerTo, mapDocuments } from './answers.js';
import { computation, inexactComputation, setComputation } from './generate/expressions.js';
import { anyPath, filter } from './generate/filters.js';
import { aggregation, findProjection, sort } from './generate/pipelines.js';
import { direction, document, maybe, objectOf, several, string } from './generate/values.js';

const COLLECTION = 'reads';
const DOCUMENTS = 10;
const FACETS_MAX = 20;
/** The index is there already, or a document has parallel arrays or an ambiguous position. */
const UNINDEXABLE = [85, 86, 171, 16746];

const find = (fields) => ({ find: COLLECTION, ...fields });
const aggregate = (pipeline) => ({ aggregate: COLLECTION, pipeline, cursor: {} });
const IDS = { _id: 1 };

function filterCase(random: Random) {
  const match = filter(random);
  return {
    command: find({ filter: match, projection: IDS }),
    facet: [{ $match: match }, { $project: IDS }],
    unordered: true,
  };
}

function sortCase(random: Random) {
  const [order, limit] = [sort(random), random.between(1, 2 * DOCUMENTS)];
  return {
    command: find({ sort: order, limit, projection: IDS }),
    facet: [{ $sort: order }, { $limit: limit }, { $project: IDS }],
  };
}

/** MongoDB takes one collation for a whole command, so these are not asked together. */
function collationCase(random: Random, collation) {
  const textual = () => random.pick(['s', 't', 's', 't', 'a', 'c', 'list']);
  const match = random.chance(0.5)
    ? { [textual()]: { [random.pick(['$eq', '$gt', '$lte'])]: string(random) } }
    : filter(random, textual);
  return {
    command: find({ filter: match, sort: { [textual()]: direction(random), _id: 1 }, projection: IDS, collation }),
  };
}

const pipelineCase = (pipeline) => ({ command: aggregate(pipeline), facet: pipeline });

/** Over two documents only, because one that makes it fail hides the rest. */
function expressionCase(random: Random, make) {
  const first = random.between(0, DOCUMENTS - 2);
  const inputs = [first, first + 1];
  return { ...pipelineCase([{ $match: { _id: { $in: inputs } } }, { $project: { v: make(random) } }]), inputs };
}

/** How many cases of each kind a round has, and their maker. A `facet` is a pipeline that asks the same as the command. */
const KINDS = {
  filter: [122, filterCase],
  collation: [8, collationCase],
  sort: [15, sortCase],
  projection: [25, (random) => ({ command: find({ ...findProjection(random), sort: IDS }) })],
  expression: [125, (random) => expressionCase(random, random.chance(0.03) ? setComputation : computation)],
  mathematics: [5, (random) => expressionCase(random, inexactComputation)],
  aggregation: [30, (random) => pipelineCase(aggregation(random))],
};

async function ask(db, { command, unordered }) {
  const answer = await answerTo(db, command);
  return unordered ? mapDocuments(answer, (found) => found.toSorted((a, b) => a.get('_id') - b.get('_id'))) : answer;
}

/** Only the subject has indexes, so its planner is held to the answers of a plain scan. */
async function load({ subject, reference }, random: Random, documents, collation) {
  await subject.collection(COLLECTION).drop();
  await reference?.collection(COLLECTION).deleteMany();
  for (const db of [subject, reference]) await db?.collection(COLLECTION).insertMany(documents);
  const key = () => ({
    ...objectOf(random, 1, 2, () => [anyPath(random), direction(random)]),
    ...maybe(random, IDS, 0.3),
  });
  for (const [at, fields] of [{ s: 1 }, ...several(random, 0, 8, key)].entries()) {
    const options = {
      name: `index${at}`,
      sparse: random.chance(0.2),
      ...maybe(random, { collation }, at === 0 ? 0.8 : 0.1),
    };
    await subject
      .collection(COLLECTION)
      .createIndex(fields, options)
      .catch((error) => {
        if (!UNINDEXABLE.includes(error.code)) throw error;
      });
  }
}

/** Asks the reference, in one round trip, about cases that the subject answered. It settles only those that agree. */
async function confirmTogether(reference, cases) {
  const facets = Object.fromEntries(cases.map(({ facet }, at) => [`case${at}`, facet]));
  const answer = await answerTo(reference, aggregate([{ $sort: IDS }, { $facet: facets }]));
  if ('code' in answer) return;
  for (const [at, each] of cases.entries()) {
    const theirs = { documents: answer.documents[0].get(`case${at}`) };
    if (agree(each.ours, theirs)) each.theirs = theirs;
  }
}

async function askReference(reference, cases) {
  const answered = cases.filter(({ facet, ours }) => facet && 'documents' in ours);
  while (answered.length > 0) await confirmTogether(reference, answered.splice(0, FACETS_MAX));
  for (const each of cases) each.theirs ??= await ask(reference, each);
}

export async function compareReads(servers, random: Random) {
  const documents = Array.from({ length: DOCUMENTS }, (_, id) => document(random, id));
  const collation = {
    locale: random.pick(['en', 'es']),
    strength: random.between(1, 3),
    numericOrdering: random.chance(0.5),
  };
  await load(servers, random.fork(), documents, collation);
  const cases = Object.entries(KINDS).flatMap(([kind, [count, make]]) =>
    Array.from({ length: count }, () => ({ kind, ...make(random.fork(), collation) })),
  );
  for (const each of cases) each.ours = await ask(servers.subject, each);
  if (servers.reference) await askReference(servers.reference, cases);
  return cases.map(({ kind, command, inputs, ours, theirs }) => ({
    kind,
    command,
    given: inputs?.map((id) => documents[id]) ?? documents,
    ours,
    theirs,
  }));
}
