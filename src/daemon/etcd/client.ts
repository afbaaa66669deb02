import type { CallName, ReplyOf, RequestOf } from './api.js';
import { Connection, type EtcdTls } from './connection.js';
import { GrpcError, GrpcStatus } from './grpc.js';

const REQUEST_DEADLINE_MS = 5000;
/** A request that a member forwarded to a dead leader hangs for seconds, so another is asked after this long. */
const HEDGE_DELAY_MS = 250;
/** The pause after every member has refused, as they do during an election. */
const RETRY_DELAY_MS = 40;
const SURVEY_INTERVAL_MS = 1000;
/** Raft entries by which the node's own member may trail the others and still be preferred. */
const HOME_LAG_MAX = 200;

const VERDICTS = new Set<number>([
  GrpcStatus.invalidArgument,
  GrpcStatus.notFound,
  GrpcStatus.permissionDenied,
  GrpcStatus.resourceExhausted,
  GrpcStatus.failedPrecondition,
  GrpcStatus.outOfRange,
]);

/** Whether etcd answered with an error whose text holds the phrase. Its codes differ between versions. */
export const etcdSaid = (error: unknown, phrase: string): boolean =>
  error instanceof GrpcError && error.message.includes(phrase);

/** These speak of one member alone, though some versions give them the code of a verdict. */
const EXCUSES = ['not supported for learner', 'too many requests', 'not capable'];

/** Whether any other member would answer the same. */
const isVerdict = (error: GrpcError): boolean =>
  VERDICTS.has(error.code) && !EXCUSES.some((phrase) => etcdSaid(error, phrase));

/** Talks to an etcd cluster through whichever member answers, preferring the node's own, and then the leader. */
export class EtcdClient {
  readonly #tls: () => EtcdTls;
  readonly #homeUrl: string | undefined;
  readonly #surveys = setInterval(() => this.survey(), SURVEY_INTERVAL_MS);
  readonly #aborts = new Set<(error: Error) => void>();
  #connections: Connection[] = [];
  #current: Connection | undefined;
  #closed = false;

  constructor(urls: readonly string[], tls: () => EtcdTls, homeUrl?: string) {
    this.#tls = tls;
    this.#homeUrl = homeUrl;
    this.setUrls(urls);
  }

  get connections(): readonly Connection[] {
    return this.#connections;
  }

  get closed(): boolean {
    return this.#closed;
  }

  get home(): Connection | undefined {
    return this.connectionTo(this.#homeUrl);
  }

  /** The member that is asked first. */
  get current(): Connection {
    return this.#current ?? this.after(undefined);
  }

  connectionTo(url: string | undefined): Connection | undefined {
    return this.#connections.find((connection) => connection.url === url);
  }

  /** The connection to a member that may have joined since the URLs were set. */
  include(url: string): Connection {
    if (!this.connectionTo(url)) this.#connections.push(new Connection(url, this.#tls));
    return this.connectionTo(url) as Connection;
  }

  /** The member to try when this one has failed. Learners serve nothing, so they are passed over. */
  after(failed: Connection | undefined): Connection {
    const next = failed ? this.#connections.indexOf(failed) + 1 : 0;
    const inTurn = [...this.#connections.slice(next), ...this.#connections.slice(0, next)];
    return inTurn.find(({ status }) => !status?.isLearner) ?? (inTurn[0] as Connection);
  }

  setUrls(urls: readonly string[]): void {
    const kept = urls.map((url) => this.connectionTo(url) ?? new Connection(url, this.#tls));
    for (const connection of this.#connections) {
      if (kept.includes(connection)) continue;
      connection.hangUp();
      if (connection === this.#current) this.#current = undefined;
    }
    this.#connections = kept;
  }

  /**
   * Sends the request to one member after another until one answers, so it may take effect more than once.
   * A slow attempt is joined by the next one, not cancelled: a short delay then costs a busy cluster a few
   * repeats, where a short deadline would keep it from ever finishing.
   */
  request<Name extends CallName>(name: Name, request: RequestOf<Name>): Promise<ReplyOf<Name>> {
    if (this.#closed) return Promise.reject(new Error('the node is stopping'));
    return new Promise((resolve, reject) => {
      const giveUpAt = performance.now() + REQUEST_DEADLINE_MS;
      const underWay = new Set<() => void>();
      let target = this.current;
      let refusals = 0;
      let lastFailure = 'no reply';
      let timer: NodeJS.Timeout | undefined;

      const finish = () => {
        this.#aborts.delete(abort);
        clearTimeout(timer);
        for (const cancel of underWay) cancel();
        underWay.clear();
      };
      const abort = (error: Error) => {
        finish();
        reject(error);
      };
      const attemptAfter = (delayMs: number) => {
        clearTimeout(timer);
        timer = setTimeout(() => attempt(this.after(target)), delayMs);
      };
      const attempt = (connection: Connection) => {
        const remainingMs = giveUpAt - performance.now();
        if (remainingMs <= 0) return abort(new Error(`no majority of etcd's members answered (${lastFailure})`));
        target = connection;
        const cancel = connection.start(name, request, remainingMs, (outcome) => {
          underWay.delete(cancel);
          if (!(outcome instanceof GrpcError)) {
            if (this.#connections.includes(connection)) this.#current = connection;
            finish();
            resolve(outcome);
          } else if (isVerdict(outcome)) {
            abort(outcome);
          } else {
            lastFailure = `${connection.url}: ${outcome.message}`;
            if (connection === target) attemptAfter(++refusals < this.#connections.length ? 0 : RETRY_DELAY_MS);
          }
        });
        underWay.add(cancel);
        attemptAfter(HEDGE_DELAY_MS);
      };
      this.#aborts.add(abort);
      attempt(target);
    });
  }

  /** Asks every member how it is, and returns to the node's own once that is fit again. */
  async survey(): Promise<void> {
    await Promise.all(this.#connections.map((connection) => connection.probe()));
    const own = this.home?.status;
    if (!own || own.isLearner || own.leader === '0') {
      // Any other member would forward each request to the leader, and hear of each record after it.
      this.#current = this.#connections.find(({ isLeader }) => isLeader) ?? this.#current;
      return;
    }
    const newest = Math.max(...this.#connections.map(({ status }) => Number(status?.raftIndex ?? 0)));
    if (newest - Number(own.raftIndex) <= HOME_LAG_MAX) this.#current = this.home;
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#surveys);
    for (const abort of this.#aborts) abort(new Error('the node is stopping'));
    for (const connection of this.#connections) connection.hangUp();
  }
}
