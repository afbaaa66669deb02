import { scrypt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Logger } from 'pino';
import { isOtherRelease } from '../../peers/dial.js';
import type { PeerNetwork } from '../../peers/network.js';
import type { Session } from '../../peers/stranger.js';
import { formatAddress, type HostAndPort } from '../../system/hosts.js';
import type { LocalView } from '../local-view.js';
import type { Profile, Roster } from '../roster.js';
import { type Admission, askWithSecret, type SeedState, type Signed } from './application.js';
import { nextFormationStep, type SeedAnswer } from './founding-plan.js';
import { countersign, verifierOf } from './proof.js';

const SURVEY_DEADLINE_MS = 3000;
const RETRY_MS = 250;
/** While it waits, a node repeats the reason this often. */
const NOTICE_MS = 30_000;

export interface SeedFlags {
  /** Where the seeds serve clients. */
  readonly addresses: readonly HostAndPort[];
  readonly clusterKey: string;
}

/** How the wait for the seeds ended: this node was let into their cluster, or it is to found one with these nodes. */
export type Formation = { readonly admission: Admission } | { readonly founders: readonly Profile[] };

/** The nodes through which a node with the cluster key finds its cluster. The key is never written to disk. */
export class Seeds {
  /** From each seed's address for clients to that of its peer port, in the order of the former. */
  readonly #peerAddresses: ReadonlyMap<string, string>;

  private constructor(
    addresses: readonly HostAndPort[],
    peerPortOffset: number,
    private readonly secret: string,
  ) {
    const pairOf = ({ host, port }: HostAndPort) =>
      [formatAddress(host, port), formatAddress(host, port + peerPortOffset)] as const;
    this.#peerAddresses = new Map(addresses.map(pairOf).sort());
  }

  /** @param peerPortOffset How far this node's peer port is from its clients' port. The seeds have the same flags. */
  static async open({ addresses, clusterKey }: SeedFlags, peerPortOffset: number): Promise<Seeds> {
    // Whoever answers at a seed's address sees a proof, and could test guesses at the key against it.
    const stretched = await promisify<string, string, number, Buffer>(scrypt)(clusterKey, 'tesela cluster key', 32);
    return new Seeds(addresses, peerPortOffset, stretched.toString('base64url'));
  }

  /** Throws unless the proof is of the same cluster key as this node's. */
  countersign(proof: string, session: Session): string {
    const signature = countersign(proof, verifierOf(this.secret), session);
    if (signature) return signature;
    throw new Error('its cluster key differs');
  }

  /** Waits, for as long as it takes, until this node has a place in a cluster. */
  async form(
    own: { profile: Profile; hasData: boolean },
    peers: PeerNetwork,
    signal: AbortSignal,
    log: Logger,
  ): Promise<Formation> {
    const state: SeedState = { isMember: false, seeds: [...this.#peerAddresses.keys()], ...own };
    peers.serveStrangers(async (request, session) => {
      const { kind, proof } = JSON.parse(request.toString());
      if (kind !== 'survey') throw new Error('that node belongs to no cluster yet');
      const reply: Signed<SeedState> = { signature: this.countersign(`${proof}`, session), body: state };
      return Buffer.from(JSON.stringify(reply));
    });
    for (let notice = { reason: '', atMs: 0 }; ; await sleep(RETRY_MS, undefined, { signal })) {
      const step = nextFormationStep(await this.#survey(), { applicant: own.profile.applicant, hasData: own.hasData });
      if (step.action === 'refuse') throw new Error(`Cannot form a cluster: ${step.reason}.`);
      if (step.action === 'found') return { founders: step.profiles };
      const outcome = step.action === 'join' ? await this.#apply(step.seeds, own.profile) : step;
      if ('admission' in outcome) return outcome;
      if (outcome.reason === notice.reason && performance.now() - notice.atMs < NOTICE_MS) continue;
      notice = { reason: outcome.reason, atMs: performance.now() };
      log.warn({ reason: outcome.reason }, 'waiting for the seeds');
    }
  }

  /** For a member that no peer answers. It learns the roster, or that it is no longer wanted, from any seed. */
  async findCluster(view: LocalView, profile: Profile, log: Logger): Promise<void> {
    const request = { kind: 'returning', cluster: view.file.origin.identity, nodeId: view.nodeId, profile } as const;
    const asking = [...this.#peerAddresses].map(async ([seed, address]) => {
      try {
        view.adopt(await askWithSecret<Roster>(address, this.secret, request, SURVEY_DEADLINE_MS));
      } catch (error) {
        log.debug({ seed, reason: (error as Error).message }, 'a seed gave no roster');
      }
    });
    await Promise.all(asking);
  }

  #survey(): Promise<SeedAnswer[]> {
    const asking = [...this.#peerAddresses].map(([seed, address]) =>
      askWithSecret<SeedState>(address, this.secret, { kind: 'survey' }, SURVEY_DEADLINE_MS).then(
        (state) => ({ seed, state }),
        (error) => ({ seed, failure: isOtherRelease(error) ? 'it runs another release' : `${error.message}` }),
      ),
    );
    return Promise.all(asking);
  }

  async #apply(seeds: readonly string[], profile: Profile): Promise<{ admission: Admission } | { reason: string }> {
    const refusals: string[] = [];
    for (const seed of seeds) {
      try {
        const address = this.#peerAddresses.get(seed) as string;
        return { admission: await askWithSecret(address, this.secret, { kind: 'seeded', profile }) };
      } catch (error) {
        refusals.push(`${seed} did not admit this node (${(error as Error).message})`);
      }
    }
    return { reason: refusals.join(', ') };
  }
}
