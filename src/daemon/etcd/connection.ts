import { connect, isIP, type Socket } from 'node:net';
import { checkServerIdentity, connect as connectSecurely } from 'node:tls';
import { hostOf } from '../system/hosts.js';
import {
  type CallName,
  METHODS,
  type MemberStatus,
  type ReplyOf,
  type RequestOf,
  type WatchReply,
  type WatchRequest,
} from './api.js';
import { type GrpcCall, GrpcChannel, GrpcError, type GrpcMethod, GrpcStatus, unavailable } from './grpc.js';

/** PEM texts for an `https` member. Without `ca`, the system's authorities are trusted. */
export interface EtcdTls {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  /** The name to expect in the member's certificate, if not the host of its URL. */
  readonly servername?: string;
}

export type WatchStream = GrpcCall<WatchReply>;

const STATUS_DEADLINE_MS = 2000;
/** Calls fail at once for this long after a dial that has failed, since every handshake costs both ends. */
const REDIAL_MS = 100;

/** Makes a member that has no leader refuse at once, where it would otherwise keep the caller waiting. */
const NEEDS_LEADER = { hasleader: 'true' };

/** The link to one etcd member. It never repeats a call. */
export class Connection {
  /** What the member said to the last `probe`, if it answered. */
  status: MemberStatus | undefined;
  /** The last version that it reported, kept while it is down. */
  version: string | undefined;
  /** Why it did not answer the last `probe`, if it did not. */
  failure: string | undefined;
  readonly #tls: () => EtcdTls;
  #channel: GrpcChannel | undefined;
  #dialledAtMs = 0;

  constructor(
    readonly url: string,
    tls: () => EtcdTls,
  ) {
    this.#tls = tls;
  }

  get isLeader(): boolean {
    return this.status !== undefined && this.status.leader === this.status.header.memberId;
  }

  /** `done` is called once and in a later turn, unless the returned function cancels the call first. */
  start<Name extends CallName>(
    name: Name,
    request: RequestOf<Name>,
    deadlineMs: number,
    done: (outcome: ReplyOf<Name> | GrpcError) => void,
  ): () => void {
    const method = METHODS[name] as GrpcMethod<RequestOf<Name>, ReplyOf<Name>>;
    const call = this.#dialled().open(method, request, name === 'Status' ? {} : NEEDS_LEADER);
    const deadline = setTimeout(() => {
      call.cancel();
      done(new GrpcError(GrpcStatus.deadlineExceeded, `no reply in ${Math.round(deadlineMs)} ms`));
    }, deadlineMs);
    let reply: ReplyOf<Name> | undefined;
    call.on('data', (received) => {
      reply = received;
    });
    call.on('end', (error) => {
      clearTimeout(deadline);
      done(error ?? reply ?? unavailable('the call ended without a reply'));
    });
    return () => {
      clearTimeout(deadline);
      call.cancel();
    };
  }

  call<Name extends CallName>(name: Name, request: RequestOf<Name>, deadlineMs: number): Promise<ReplyOf<Name>> {
    return new Promise((resolve, reject) => {
      this.start(name, request, deadlineMs, (outcome) =>
        outcome instanceof GrpcError ? reject(outcome) : resolve(outcome),
      );
    });
  }

  watch(request: WatchRequest): WatchStream {
    return this.#dialled().open(METHODS.Watch, request, NEEDS_LEADER);
  }

  /** Refreshes `status`. A failure hangs up, which ends a half-open socket and picks up a renewed certificate. */
  async probe(): Promise<MemberStatus | undefined> {
    const channel = this.#dialled();
    this.status = await this.call('Status', {}, STATUS_DEADLINE_MS).catch((error: Error) => {
      this.failure = error.message;
      return undefined;
    });
    if (this.status) [this.version, this.failure] = [this.status.version, undefined];
    else if (channel === this.#channel) this.hangUp();
    return this.status;
  }

  /** Calls under way carry on, and the next one dials again. */
  hangUp(): void {
    this.#channel?.retire();
    this.#channel = undefined;
  }

  #dialled(): GrpcChannel {
    if (this.#channel?.isBroken && performance.now() - this.#dialledAtMs > REDIAL_MS) this.hangUp();
    if (this.#channel) return this.#channel;
    this.#dialledAtMs = performance.now();
    this.#channel = new GrpcChannel(this.url, this.#dial());
    return this.#channel;
  }

  #dial(): Socket {
    const url = new URL(this.url);
    const isSecure = url.protocol === 'https:';
    const address = { host: hostOf(url), port: Number(url.port || (isSecure ? 443 : 80)) };
    if (!isSecure) return connect(address);
    const { ca, key, cert, servername = address.host } = this.#tls();
    return connectSecurely({
      ...address,
      ca,
      key,
      cert,
      ALPNProtocols: ['h2'],
      rejectUnauthorized: true,
      // TLS does not allow an IP address to be announced as a server's name.
      servername: isIP(servername) ? undefined : servername,
      checkServerIdentity: (_announced, certificate) => checkServerIdentity(servername, certificate),
    });
  }
}
