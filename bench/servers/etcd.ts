import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { EventCounter } from '../harness/event-counter.js';
import { freePort, importFromProject, LOOPBACK, launch, outputOf, scratchDirectory } from '../harness/programs.js';
import { messageOf, type Scope } from '../harness/scope.js';
import { eventually } from '../harness/waiting.js';
import { MissingPeer, type Target } from './target.js';

// Tesela's own client and member settings, so that the comparison leaves out nothing but Tesela.
type ConnectionModule = typeof import('../../src/daemon/etcd/connection.js');
type ExecutableModule = typeof import('../../src/daemon/etcd/executable.js');
type FlagsModule = typeof import('../../src/daemon/etcd/member-flags.js');
type Connection = InstanceType<ConnectionModule['Connection']>;

const MEMBERS = 3;
const CALL_DEADLINE_MS = 5000;
const SERVER_NAME = 'etcd.invalid';
/** Tesela's members join one at a time. The last of two like flags wins. */
const FOUND_TOGETHER = '--initial-cluster-state=new';

/** Three etcd members with nothing on top: the least that a commit and its event can cost a cluster. */
export class BareEtcd {
  constructor(private readonly connections: Connection[]) {}

  /** Watches a new key through the leader or a follower, and gives the way to append to it there. */
  async openJournal(scope: Scope, role: 'leader' | 'follower') {
    const statuses = await Promise.all(this.connections.map((connection) => connection.probe()));
    const connection = this.connections.find((_, index) => {
      const status = statuses[index];
      return status && (status.leader === status.header.memberId) === (role === 'leader');
    });
    if (!connection) throw new Error(`etcd has no ${role}`);

    const key = `journal/${role}`;
    const events = new EventCounter();
    const watch = connection.watch({ create: { key, startRevision: 0, fragment: true } });
    scope.defer(() => watch.cancel());
    watch
      .on('data', (reply) => events.add(reply.events.length))
      .on('end', (error) => events.fail(error ?? new Error('etcd ended the watch')));
    await once(watch, 'data');
    const append = (value: Buffer) =>
      connection.call('Txn', { compare: [], success: [{ put: { key, value } }] }, CALL_DEADLINE_MS);
    return { events, append };
  }
}

/** The path of the etcd that both Tesela's nodes and the bare members run. */
export async function obtainEtcd(): Promise<string> {
  const script = await importFromProject<{ obtainEtcd(): string }>('scripts/etcd.js');
  return script.obtainEtcd();
}

export async function startEtcd(scope: Scope): Promise<Target> {
  const { Connection } = await importFromProject<ConnectionModule>('dist/daemon/etcd/connection.js');
  const { ETCD_ENVIRONMENT: env } = await importFromProject<ExecutableModule>('dist/daemon/etcd/executable.js');
  const { memberFlags } = await importFromProject<FlagsModule>('dist/daemon/etcd/member-flags.js');

  const directory = scratchDirectory(scope);
  const [executable, files] = await Promise.all([obtainEtcd(), createCertificate(directory)]).catch((error) => {
    throw new MissingPeer(messageOf(error));
  });
  const version = /\d+\.\d+\.\d+/.exec(await outputOf(executable, ['--version'], { env }))?.[0] ?? '';
  const [cert, key] = [files.cert, files.key].map((path) => readFileSync(path, 'utf8'));

  const freeUrl = async () => `https://${LOOPBACK}:${await freePort()}`;
  const members = await Promise.all(
    Array.from({ length: MEMBERS }, async (_, index) => ({
      name: `member-${index}`,
      peerUrl: await freeUrl(),
      clientUrl: await freeUrl(),
    })),
  );
  const connections = members.map(async (member) => {
    const others = members.filter((other) => other !== member).map(({ name, peerUrl }) => `${name}=${peerUrl}`);
    const listen = { listenPeerUrl: member.peerUrl, listenClientUrl: member.clientUrl };
    const flags = memberFlags(
      { ...member, ...listen, files },
      { joins: others },
      join(directory, member.name),
      version,
    );
    const program = launch(scope, executable, [...flags, FOUND_TOGETHER], { env, killSignal: 'SIGKILL' });
    const connection = new Connection(member.clientUrl, () => ({ ca: cert, cert, key, servername: SERVER_NAME }));
    scope.defer(() => connection.hangUp());
    await program.during(eventually(() => connection.call('Range', { key: 'ready' }, CALL_DEADLINE_MS)));
    return connection;
  });
  return {
    description: `etcd ${version} alone, three members under mutual TLS`,
    etcd: new BareEtcd(await Promise.all(connections)),
  };
}

/** One self-signed certificate serves as the authority, for every member and for the client. */
async function createCertificate(directory: string) {
  const cert = join(directory, 'cert.pem');
  const key = join(directory, 'key.pem');
  await outputOf('openssl', [
    ...['req', '-x509', '-nodes', '-days', '1', '-subj', '/CN=bench', '-out', cert, '-keyout', key],
    ...['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256'],
    ...['-addext', `subjectAltName=IP:${LOOPBACK},DNS:${SERVER_NAME}`],
  ]);
  return { ca: cert, cert, key };
}
