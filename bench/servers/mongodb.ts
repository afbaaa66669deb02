import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, LOOPBACK, launch, outputOf, PROJECT_ROOT, scratchDirectory } from '../harness/programs.js';
import { messageOf, type Scope } from '../harness/scope.js';
import { eventually } from '../harness/waiting.js';
import { MongoConnection } from '../protocols/mongo-connection.js';
import { MongoStore } from '../stores/mongo-store.js';
import { MissingPeer, type Target } from './target.js';

const PREFIX = join(PROJECT_ROOT, '.cache/mongodb-8.0');
const MONGOD = join(PREFIX, 'bin/mongod');

/** A one-member replica set, the least that has change streams. */
export async function startMongodb(scope: Scope): Promise<Target> {
  await install();
  const port = await freePort();
  const directory = scratchDirectory(scope);
  const mongod = launch(scope, MONGOD, [
    '--replSet=bench',
    `--dbpath=${directory}`,
    `--logpath=${join(directory, 'log')}`,
    `--bind_ip=${LOOPBACK}`,
    `--port=${port}`,
    '--nounixsocket',
    // Otherwise a replica set member lingers for 15 s after SIGTERM.
    '--setParameter=shutdownTimeoutMillisForSignaledShutdown=0',
  ]);
  await mongod.during(scope.within((brief) => initiate(brief, port)));
  const store = await MongoStore.open(scope, `mongodb://${LOOPBACK}:${port}/?replicaSet=bench`);
  return { description: `${await store.describe()}, a one-member replica set`, store };
}

/** A server that is already running. The URI may hold a password, so only the addresses are reported. */
export async function attachToUri(scope: Scope, uri: string): Promise<Target> {
  const store = await MongoStore.open(scope, uri);
  const addresses = store.endpoints.map(({ host, port }) => `${host}:${port}`);
  return { description: `${await store.describe()} at ${addresses.join(', ')}`, store };
}

async function install(): Promise<void> {
  if (process.arch !== 'x64') {
    throw new MissingPeer(`conda-forge builds MongoDB 8.0 only for x86-64, and this machine is ${process.arch}`);
  }
  if (existsSync(MONGOD)) return;
  console.error(`installing MongoDB 8.0 from conda-forge into ${PREFIX}`);
  const args = ['create', '--yes', '--quiet', `--prefix=${PREFIX}`, '--channel=conda-forge', 'mongodb=8.0.*'];
  await outputOf('micromamba', args).catch((error) => {
    throw new MissingPeer(`micromamba is needed to install MongoDB 8.0: ${messageOf(error)}`);
  });
}

async function initiate(scope: Scope, port: number): Promise<void> {
  const connection = await eventually(() => MongoConnection.open(scope, { host: LOOPBACK, port }));
  const members = [{ _id: 0, host: `${LOOPBACK}:${port}` }];
  await connection.command({ replSetInitiate: { _id: 'bench', members }, $db: 'admin' });
  await eventually(async () => {
    const { isWritablePrimary } = await connection.command({ hello: 1, $db: 'admin' });
    if (!isWritablePrimary) throw new Error('mongod did not become primary');
  });
}
