import { randomUUID } from 'node:crypto';
import { clusterIdOf } from '../admin/identity.js';
import { fieldOf, fieldsOf, type RawValue } from '../ejson/raw.js';
import { rawOf } from '../ejson/values.js';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';
import { type CollectionName, describeScope, namespaceOf } from '../input/namespace.js';
import { indexNameOf, type Listing, listScope } from '../mirror/catalog.js';
import type { Target } from '../mirror/target.js';
import { describeOccupant, mayGiveWay } from './copies.js';
import type { Ends } from './copy.js';
import { STORAGE_OPTIONS } from './definitions.js';
import { Feed } from './feed.js';
import { keyOf } from './ledger.js';
import { deletesByItself } from './schema-sync.js';
import { isUsersOwn, type Source } from './source.js';

/** MongoDB 6.0, the first whose change streams show indexes and name collections by UUID. */
const WIRE_VERSION_MIN = 17;
/** The server's own collections that hold nothing of the user's, or whose content moves in another way. */
const UNREMARKABLE = /^(system\.(views|profile|buckets\..*)|tmp\.agg_out\..*)$/;

export interface Finding {
  /** `refused` stops a migration. `differs` moves, and behaves otherwise. `stays` does not move. */
  readonly verdict: 'refused' | 'differs' | 'stays';
  /** A namespace, an index of one, or a word for something of the whole server. */
  readonly subject: string;
  readonly detail: string;
}

export interface CheckResult {
  readonly collections: number;
  readonly findings: Finding[];
}

export const describeFinding = ({ subject, detail }: Finding): string => `${subject}: ${detail}`;

const refused = (subject: string, detail: string): Finding => ({ verdict: 'refused', subject, detail });
const differs = (subject: string, detail: string): Finding => ({ verdict: 'differs', subject, detail });
const stays = (subject: string, detail: string): Finding => ({ verdict: 'stays', subject, detail });

/**
 * Finds what would stop a migration or surprise its user, and changes nothing. The target itself is asked what it would
 * refuse, by making each collection and index in a transaction that is then aborted.
 */
export async function check(
  ends: Ends,
  { follows, skipsBegun }: { follows: boolean; skipsBegun: boolean },
): Promise<CheckResult> {
  const { source, target, ledger } = ends;
  await checkTarget(ends);
  const entries = await ledger.entries();
  const begun = new Set(skipsBegun ? entries.map(({ key }) => key) : []);
  const copied = new Set(entries.map(({ targetKey }) => targetKey));
  const inTarget = new Map((await listScope(target.client, source.scope)).map((each) => [namespaceOf(each), each]));
  const listings = await listScope(source.client, source.scope);
  const findings = await checkSource(source, follows);
  if (source.scope.database && listings.length === 0 && entries.length === 0) {
    findings.push(refused('source', `It does not have ${describeScope(source.scope)}.`));
  }
  for (const listing of listings.filter((each) => !begun.has(keyOf(each)))) {
    const subject = namespaceOf(listing);
    if (!isUsersOwn(listing)) {
      if (!UNREMARKABLE.test(listing.collection))
        findings.push(stays(subject, 'It is a system collection, and does not move.'));
      continue;
    }
    const occupant = inTarget.get(subject);
    if (occupant && !copied.has(keyOf(occupant)) && !(await mayGiveWay(target, occupant, listing))) {
      findings.push(refused(subject, describeOccupant(occupant)));
    }
    const indexes = listing.uuid ? await source.indexes(listing) : [];
    const name = occupant ? { ...listing, collection: `tmp.check.${randomUUID()}` } : listing;
    findings.push(...(await tryDefinition(target, name, listing, indexes)), ...remarksOn(listing, indexes));
  }
  if (begun.size === 0) findings.push(...remarksOnServer(source));
  return { collections: listings.filter(isUsersOwn).length, findings };
}

async function checkTarget({ source, target }: Ends): Promise<void> {
  const clusterId = await clusterIdOf(target.client, source.scope);
  if (clusterId === undefined) {
    const hint =
      'Name a Tesela node with --uri, and log in as an administrator. To copy into a MongoDB, use `tesela watch --to`.';
    throw new Failure('usage', 'The target is not a Tesela cluster that this user may read.', hint);
  }
  if (clusterId === source.clusterId) throw new Failure('usage', '--from and --uri name the same cluster.');
}

async function checkSource(source: Source, follows: boolean): Promise<Finding[]> {
  if (source.wireVersion < WIRE_VERSION_MIN) {
    return [refused('source', 'It is older than MongoDB 6.0. Upgrade it, or use mongodump and mongorestore.')];
  }
  if (!follows) return [];
  if (!source.hasChangeStreams) {
    const cure = 'Make it a replica set, or stop its writers and add --copy-only.';
    return [refused('source', `It is a standalone server, which has no change streams. ${cure}`)];
  }
  try {
    await (await Feed.open(source, undefined)).close();
    return [];
  } catch (error) {
    if (serverCodeOf(error) === undefined || isUnavailable(error)) throw error;
    const isTooWide = serverCodeOf(error) === SERVER_CODE.Unauthorized && !source.scope.database;
    const problem = isTooWide
      ? 'Its user may not watch every database. Name the one to migrate, or grant readAnyDatabase.'
      : `Its changes cannot be followed: ${(error as Error).message}`;
    return [refused('source', problem)];
  }
}

/** @param name One that the target does not have. */
async function tryDefinition(
  target: Target,
  name: CollectionName,
  listing: Listing,
  indexes: readonly RawValue[],
): Promise<Finding[]> {
  const subject = namespaceOf(listing);
  const refusalWith = (specs: readonly RawValue[]) =>
    refusalOf(target, async (trial) => {
      await trial.create(name, listing.options);
      if (specs.length > 0) await trial.createIndexes(name, specs);
      // Documents that are older than a validator are written past it, which takes a right of its own.
      if (fieldOf(listing.options, 'validator')) await trial.bypassingValidation().insert(name, [rawOf({}).bytes]);
    });
  const ofAll = await refusalWith(indexes);
  if (ofAll === undefined) return [];
  const ofCollection = await refusalWith([]);
  if (ofCollection !== undefined) return [refused(subject, ofCollection)];
  const findings: Finding[] = [];
  for (const spec of indexes) {
    const ofIndex = await refusalWith([spec]);
    if (ofIndex !== undefined) findings.push(refused(`${subject} index ${indexNameOf(spec)}`, ofIndex));
  }
  return findings.length > 0 ? findings : [refused(subject, ofAll)];
}

/** What the target says against some work, if anything. The work is undone. */
async function refusalOf(target: Target, work: (trial: Target) => Promise<void>): Promise<string | undefined> {
  const session = target.client.startSession();
  session.startTransaction();
  try {
    await work(target.with({ session }));
    return undefined;
  } catch (error) {
    if (serverCodeOf(error) === undefined || isUnavailable(error)) throw error;
    // It got as far as meeting a run of this migration that is making the same collection.
    return serverCodeOf(error) === SERVER_CODE.WriteConflict ? undefined : (error as Error).message;
  } finally {
    await session.endSession();
  }
}

function* remarksOn(listing: Listing, indexes: readonly RawValue[]): Generator<Finding> {
  const subject = namespaceOf(listing);
  const options = new Set([listing.options, ...indexes].flatMap(fieldsOf).map(({ name }) => name));
  for (const option of STORAGE_OPTIONS) {
    if (options.has(option)) yield differs(subject, `${option} tunes MongoDB's storage, and has no effect.`);
  }
  if (deletesByItself(listing, indexes)) {
    yield differs(subject, 'Until the migration ends, it expires or evicts only the documents that the source does.');
  }
}

function* remarksOnServer(source: Source): Generator<Finding> {
  yield stays('users', 'Users and roles do not move. Make them with `tesela user add`.');
  yield stays('streams', "Resume tokens do not move. The source's consumers must open new streams.");
  if (source.clusterId) {
    yield stays('settings', 'Settings do not move. Compare `tesela config list` on both clusters.');
    return;
  }
  yield differs('order', 'A query without a sort gets documents in the order of _id, not of insertion.');
  if (source.isRouter) yield differs('sharding', 'Shard keys do not move: every collection is split by _id.');
}
