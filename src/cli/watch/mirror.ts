import type { MongoClient } from 'mongodb';
import { Doc } from '../../engine/base/bson/document.js';
import { encodeKey } from '../../engine/base/bson/key.js';
import type { Value } from '../../engine/base/bson/value.js';
import { bucketOf, holdsBucket, type Partition } from '../../engine/base/keys/partition.js';
import { PLAIN_ENVIRONMENT } from '../../engine/query/environment.js';
import { FIRST_CONTACT_RETRY_MS, type Hosts } from '../client/hosts.js';
import { findByIds, gather } from '../client/raw-reads.js';
import { type Destination, Outage } from '../delivery/destination.js';
import type { MirrorSettings } from '../delivery/destinations/copy/settings.js';
import { documentFrom, type RawValue } from '../ejson/raw.js';
import { type Fields, rawOf } from '../ejson/values.js';
import { Failure, isUnavailable } from '../failure.js';
import { namespaceOf } from '../input/namespace.js';
import type { DestinationUrl } from './destination-url.js';
import { type Job, selectionOf, streamOf } from './job.js';
import { membershipOf } from './match.js';
import { collectionsIn } from './survey.js';

export interface MirrorJob extends Job {
  /** For queries to the source. The stream's own hosts will not do, since it replaces a lost node only when it reads. */
  readonly sideHosts: Hosts;
  readonly clusterId: string;
}

/** A destination that keeps a copy of the collections, and the position with it. */
export async function mirrorAt({ kind, url }: DestinationUrl, job: MirrorJob): Promise<Destination> {
  const { scope, flags, sideHosts: hosts, clusterId } = job;
  const { partition, snapshot } = flags;
  const selection = selectionOf(flags);
  const membership = membershipOf(flags);
  const settings: MirrorSettings = {
    uri: url,
    job: `${namespaceOf(scope) ? '' : '*'}${streamOf(job)}${selection && ` (filters ${selection})`}`,
    scope,
    copiesNewcomers: snapshot,
    owns: partition && partition.of > 1 ? (id) => isInPartition(partition, id) : undefined,
    stillMatches: membership && (await testFor(membership)),
    lookUp: ({ database, collection }, ids) =>
      askSource(hosts, (client) => gather(findByIds(client.db(database), collection, ids))),
  };
  if (kind === 'mongodb') {
    const { MongoDestination } = await import('../delivery/destinations/mongodb/destination.js');
    return new MongoDestination({ ...settings, sourceClusterId: clusterId });
  }
  const { PostgresDestination } = await import('../delivery/destinations/postgres/destination.js');
  const firstCollections = async () =>
    snapshot && !selection ? askSource(hosts, (client) => collectionsIn(client, scope)) : [];
  return new PostgresDestination({ ...settings, timeoutMs: flags.timeout, firstCollections });
}

/** The node's own matcher, so that both judge an event alike. It is slow to load, and few watches need it. */
async function testFor(filter: Fields): Promise<(event: Buffer) => boolean> {
  const { compileFilter } = await import('../../engine/query/match/compile.js');
  try {
    const matches = compileFilter(Doc.read(rawOf(filter).bytes), PLAIN_ENVIRONMENT);
    return (event) => matches(Doc.read(event));
  } catch (error) {
    throw new Failure('usage', `--match: ${(error as Error).message}`);
  }
}

function isInPartition(partition: Partition, id: RawValue): boolean {
  const value = Doc.read(documentFrom([['_id', id]]).bytes).get('_id') as Value;
  return holdsBucket(partition, bucketOf(encodeKey(value)));
}

async function askSource<Result>(hosts: Hosts, question: (client: MongoClient) => Promise<Result>): Promise<Result> {
  try {
    return await hosts.first(FIRST_CONTACT_RETRY_MS, ({ client }) => question(client));
  } catch (error) {
    const problem = `the cluster that is being watched did not answer a query: ${(error as Error).message}`;
    throw isUnavailable(error) ? new Outage(problem) : new Failure('failed', `Cannot go on, because ${problem}`);
  }
}
