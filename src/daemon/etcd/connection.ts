import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import {
  type ChannelOptions,
  Client,
  type ClientDuplexStream,
  type ClientUnaryCall,
  credentials,
  Metadata,
} from '@grpc/grpc-js';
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

/** PEM texts for an `https` member. Without `ca`, the system's authorities are trusted. */
export interface EtcdTls {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  /** The name to expect in the member's certificate, if not the host of its URL. */
  readonly servername?: string;
}

export type WatchStream = ClientDuplexStream<WatchRequest, WatchReply>;

const STATUS_DEADLINE_MS = 2000;

/** gRPC always announces a server name, and newer releases of Node.js refuse an IP address as one. */
const NAME_OF_AN_ADDRESS = 'etcd.invalid';

const CHANNEL_OPTIONS: ChannelOptions = {
  'grpc.enable_retries': 0,
  'grpc.enable_http_proxy': 0,
  'grpc.enable_channelz': 0,
  'grpc.service_config_disable_resolution': 1,
  'grpc.use_local_subchannel_pool': 1,
  'grpc.initial_reconnect_backoff_ms': 100,
  'grpc.max_reconnect_backoff_ms': 300,
  // The default of 64 KiB would let one record through in each round trip.
  'grpc-node.flow_control_window': 4 * 1024 * 1024,
  // An etcd that is run by others may cut its watch replies at a larger size than ours does.
  'grpc.max_receive_message_length': -1,
};

/** Makes a member that has no leader refuse at once, where it would otherwise keep the caller waiting. */
const NEEDS_LEADER = new Metadata();
NEEDS_LEADER.set('hasleader', 'true');

/** The link to one etcd member. It never repeats a call. */
export class Connection {
  /** What the member said to the last `probe`, if it answered. */
  status: MemberStatus | undefined;
  /** The last version that it reported, kept while it is down. */
  version: string | undefined;
  /** Why it did not answer the last `probe`, if it did not. */
  failure: string | undefined;
  readonly #tls: () => EtcdTls;
  #client: Client | undefined;

  constructor(
    readonly url: string,
    tls: () => EtcdTls,
  ) {
    this.#tls = tls;
  }

  get isLeader(): boolean {
    return this.status !== undefined && this.status.leader === this.status.header.memberId;
  }

  start<Name extends CallName>(
    name: Name,
    request: RequestOf<Name>,
    deadlineMs: number,
    done: (error: Error | null, reply?: ReplyOf<Name>) => void,
  ): ClientUnaryCall {
    const { path, requestSerialize, responseDeserialize } = METHODS[name];
    return this.#dialled().makeUnaryRequest(
      path,
      requestSerialize as (request: RequestOf<Name>) => Buffer,
      responseDeserialize,
      request,
      name === 'Status' ? new Metadata() : NEEDS_LEADER,
      { deadline: Date.now() + deadlineMs },
      done,
    );
  }

  call<Name extends CallName>(name: Name, request: RequestOf<Name>, deadlineMs: number): Promise<ReplyOf<Name>> {
    return new Promise((resolve, reject) => {
      this.start(name, request, deadlineMs, (error, reply) => (reply ? resolve(reply) : reject(error)));
    });
  }

  watch(request: WatchRequest): WatchStream {
    const { path, requestSerialize, responseDeserialize } = METHODS.Watch;
    const stream = this.#dialled().makeBidiStreamRequest(path, requestSerialize, responseDeserialize, NEEDS_LEADER);
    stream.write(request);
    return stream;
  }

  /** Refreshes `status`. A failure hangs up, which ends a half-open socket and picks up a renewed certificate. */
  async probe(): Promise<MemberStatus | undefined> {
    const client = this.#client;
    this.status = await this.call('Status', {}, STATUS_DEADLINE_MS).catch((error: Error) => {
      this.failure = error.message;
      return undefined;
    });
    if (this.status) [this.version, this.failure] = [this.status.version, undefined];
    else if (client === this.#client) this.hangUp();
    return this.status;
  }

  /** Calls under way carry on, and the next one dials again. */
  hangUp(): void {
    this.#client?.close();
    this.#client = undefined;
  }

  #dialled(): Client {
    this.#client ??= this.#dial();
    return this.#client;
  }

  #dial(): Client {
    const url = new URL(this.url);
    if (url.protocol === 'http:') return new Client(url.host, credentials.createInsecure(), CHANNEL_OPTIONS);
    const { ca, key, cert, servername = hostOf(url) } = this.#tls();
    const bytesOf = (pem: string | undefined) => (pem ? Buffer.from(pem) : null);
    const secured = credentials.createSsl(bytesOf(ca), bytesOf(key), bytesOf(cert), {
      checkServerIdentity: (_announced, certificate) => checkServerIdentity(servername, certificate),
    });
    return new Client(url.host, secured, {
      ...CHANNEL_OPTIONS,
      'grpc.ssl_target_name_override': isIP(servername) ? NAME_OF_AN_ADDRESS : servername,
    });
  }
}
