import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../../client/deadline.js';
import type { Hosts } from '../../client/hosts.js';
import type { Token } from '../../events/token.js';
import { isUnavailable } from '../../failure.js';

/** Each acknowledgement is a commit of the whole cluster. */
const GAP_MS_MIN = 500;
const TIMEOUT_MS = 5000;

/** Keeps a consumer at the newest position that it is given, behind the stream and never in its way. */
export class Acknowledger {
  #wanted: Token;
  #acknowledged: Token;
  #sending: Promise<void> | undefined;
  #refusal: unknown;
  readonly #closing = new AbortController();

  constructor(
    private readonly name: string,
    private readonly hosts: Hosts,
    start: Token,
  ) {
    this.#wanted = start;
    this.#acknowledged = start;
  }

  /** Call it only once everything before the token is safe. */
  advance(token: Token): void {
    this.#wanted = token;
    if (token !== this.#acknowledged && !this.#refusal) this.#sending ??= this.#catchUp();
  }

  /** Throws if the cluster has refused a position, as it does once another reader has taken over. */
  check(): void {
    if (this.#refusal) throw this.#refusal;
  }

  /** Resolves with false if the last position could not be sent. One that is refused is for `check` to report. */
  async close(): Promise<boolean> {
    this.#closing.abort();
    await this.#sending;
    if (this.#wanted !== this.#acknowledged && !this.#refusal) await this.#send();
    return this.#wanted === this.#acknowledged || this.#refusal !== undefined;
  }

  async #catchUp(): Promise<void> {
    do {
      await this.#send();
      await sleep(GAP_MS_MIN, undefined, this.#closing).catch(() => {});
    } while (this.#wanted !== this.#acknowledged && !this.#refusal && !this.#closing.signal.aborted);
    this.#sending = undefined;
  }

  /** Finding another node is the stream's business. */
  async #send(): Promise<void> {
    const [token, link] = [this.#wanted, this.hosts.current];
    if (!link) return;
    try {
      await within(TIMEOUT_MS, link.client.db('admin').command({ teselaAck: this.name, token: { _data: token } }));
      this.#acknowledged = token;
    } catch (error) {
      if (!isUnavailable(error) && link === this.hosts.current) this.#refusal = error;
    }
  }
}
