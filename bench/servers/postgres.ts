import { randomUUID } from 'node:crypto';
import { chownSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, LOOPBACK, launch, outputOf, scratchDirectory } from '../harness/programs.js';
import type { Scope } from '../harness/scope.js';
import { eventually } from '../harness/waiting.js';
import { createPool, PostgresStore } from '../stores/postgres-store.js';
import { MissingPeer, type Target } from './target.js';

const DEBIAN_ROOT = '/usr/lib/postgresql';
/** The first with row filters and column lists. */
const VERSION_MIN = 15;

/** A commit waits for either, so it is on two disks of three, as it is in Tesela. */
const STANDBYS = ['standby1', 'standby2'];

const SETTINGS = {
  wal_level: 'logical',
  fsync: 'on',
  synchronous_commit: 'on',
  // The defaults suit a tiny machine. With these the tables stay in memory, and no checkpoint falls inside a run.
  shared_buffers: '1GB',
  max_wal_size: '16GB',
  checkpoint_timeout: '1h',
  max_connections: '300',
  // Each shape's history keeps two.
  max_replication_slots: '40',
  // The readers only count, and never report a position back.
  wal_sender_timeout: '0',
  listen_addresses: LOOPBACK,
  unix_socket_directories: '',
};

export async function startPostgres(scope: Scope, isReplicated = false): Promise<Target> {
  const programs = await findPrograms();
  const version = (await outputOf(join(programs, 'postgres'), ['--version'])).split(' ')[2] ?? '';
  if (Number.parseInt(version, 10) < VERSION_MIN) {
    throw new MissingPeer(`PostgreSQL ${VERSION_MIN} or later is needed, and ${programs} has ${version}`);
  }

  const endpoint = {
    host: LOOPBACK,
    port: await freePort(),
    user: 'bench',
    password: randomUUID(),
    database: 'postgres',
  };
  const directory = scratchDirectory(scope);
  const account = await unprivilegedAccount();
  if (account) chownSync(directory, account.uid, account.gid);
  const options = { ...account, cwd: directory };
  writeFileSync(join(directory, 'password'), endpoint.password);
  const access = [`--username=${endpoint.user}`, '--auth=password', '--pwfile=password'];
  await outputOf(join(programs, 'initdb'), ['--pgdata=data', '--encoding=UTF8', '--locale=C', ...access], options);

  // SIGQUIT skips the last checkpoint, which nobody will read.
  const serve = (folder: string, own: Record<string, string | number>) => {
    const settings = Object.entries({ ...SETTINGS, ...own }).map(([name, value]) => `--${name}=${value}`);
    return launch(scope, join(programs, 'postgres'), ['-D', folder, ...settings], {
      ...options,
      killSignal: 'SIGQUIT',
    });
  };
  const standbys = isReplicated ? STANDBYS : [];
  const quorum = isReplicated ? `ANY 1 (${standbys.join()})` : '';
  const server = serve('data', { port: endpoint.port, synchronous_standby_names: quorum });
  const admin = createPool(scope, endpoint, 1);
  await server.during(eventually(() => admin.query('SELECT 1')));

  const { host, port, user, password } = endpoint;
  const primary = `host=${host} port=${port} user=${user} password=${password}`;
  for (const name of standbys) {
    const copy = [`--pgdata=${name}`, `--dbname=${primary}`, '--checkpoint=fast', '--write-recovery-conf'];
    await outputOf(join(programs, 'pg_basebackup'), copy, options);
    serve(name, { port: await freePort(), cluster_name: name, shared_buffers: '256MB' });
  }
  await eventually(async () => {
    const { rowCount } = await admin.query("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'quorum'");
    if (rowCount !== standbys.length) throw new Error(`only ${rowCount} standbys have joined the quorum`);
  });
  return {
    description: `PostgreSQL ${version}, ${isReplicated ? 'a primary and two quorum standbys' : 'one server'}, logical replication`,
    store: new PostgresStore(endpoint, admin, programs),
  };
}

async function findPrograms(): Promise<string> {
  const configured = await outputOf('pg_config', ['--bindir']).catch(() => undefined);
  const versions = existsSync(DEBIAN_ROOT) ? readdirSync(DEBIAN_ROOT).sort((a, b) => Number(b) - Number(a)) : [];
  const candidates = [configured, ...versions.map((version) => join(DEBIAN_ROOT, version, 'bin'))];
  const found = candidates.find((directory) => directory && existsSync(join(directory, 'initdb')));
  if (!found) throw new MissingPeer('no PostgreSQL server is installed; on Debian, run `apt-get install postgresql`');
  return found;
}

/** PostgreSQL refuses to run as root. */
async function unprivilegedAccount(): Promise<{ uid: number; gid: number } | undefined> {
  if (process.getuid?.() !== 0) return undefined;
  const idOf = async (kind: string) => Number(await outputOf('id', [kind, 'nobody']));
  return { uid: await idOf('-u'), gid: await idOf('-g') };
}
