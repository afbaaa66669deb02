import { hash } from 'node:crypto';
import { CommandError } from '../../engine/base/errors.js';
import { ACCOUNT_NAME_BYTES_MAX, FAILED_LOGINS_BY_ADDRESS, FAILED_LOGINS_BY_USER } from '../../engine/base/limits.js';
import type { ReadCore } from '../../engine/cluster/core.js';
import { type AccountId, accountId, describeAccount, type User } from '../../engine/storage/access/account.js';
import type { Client } from './client.js';
import type { Guard } from './guard.js';
import { Challenge, decoyVerifier, MECHANISM, parseGreeting } from './scram.js';
import { Throttle } from './throttle.js';

/** What a connection is told at each step of its login. */
export interface LoginStep {
  readonly payload: string;
  readonly done: boolean;
}

interface Conversation {
  readonly id: AccountId;
  /** Undefined if there is no such user. */
  readonly user: User | undefined;
  /** Undefined once it has been met, when older drivers still send one empty message. */
  readonly challenge: Challenge | undefined;
  readonly skipsEmptyExchange: boolean;
}

/** The same for a wrong password and an unknown user. */
const failed = () => new CommandError('AuthenticationFailed', 'Authentication failed.');

/** The logins in progress on a node, and the failures that slow further ones. */
export class Logins {
  readonly #conversations = new WeakMap<Client, Conversation>();
  readonly #byUser: Throttle;
  readonly #byAddress: Throttle;

  constructor(
    private readonly core: ReadCore,
    private readonly guard: Guard,
  ) {
    this.#byUser = new Throttle(core.clock, FAILED_LOGINS_BY_USER.burst, FAILED_LOGINS_BY_USER.perSecond);
    this.#byAddress = new Throttle(core.clock, FAILED_LOGINS_BY_ADDRESS.burst, FAILED_LOGINS_BY_ADDRESS.perSecond);
  }

  async start(
    connection: Client,
    database: string,
    mechanism: string,
    message: string,
    skipsEmptyExchange: boolean,
  ): Promise<LoginStep> {
    this.#conversations.delete(connection);
    if (mechanism !== MECHANISM) {
      throw new CommandError(
        'MechanismUnavailable',
        `Tesela does not support the mechanism ${mechanism}. Use ${MECHANISM}.`,
      );
    }
    const greeting = parseGreeting(message);
    if (Buffer.byteLength(greeting.name) > ACCOUNT_NAME_BYTES_MAX) throw failed();
    // The user may have been made, or given a new password, through another node a moment ago.
    if (!connection.isHealthProbe) await this.core.barrier();
    const id = accountId(database, greeting.name);
    const user = this.guard.findUser(id, connection);
    const challenge = new Challenge(greeting, user?.verifier ?? decoyVerifier(this.core.state.accounts.secret, id));
    this.#conversations.set(connection, { id, user, challenge, skipsEmptyExchange });
    return { payload: challenge.message, done: false };
  }

  continue(connection: Client, message: string): LoginStep {
    const conversation = this.#conversations.get(connection);
    this.#conversations.delete(connection);
    if (!conversation) throw new CommandError('ProtocolError', 'No SASL session state found');
    const { id, user, challenge, skipsEmptyExchange } = conversation;
    if (!challenge) return { payload: '', done: true };

    const { host: address } = connection;
    const attempt = `${address} ${id}`;
    // This is checked at the last step, or guesses could be lined up on many connections beforehand. The owner is exempt,
    // since that password is too long to guess.
    const isThrottled = this.#byUser.isExhausted(attempt) || this.#byAddress.isExhausted(address);
    if (isThrottled && !this.guard.isOwner(user)) {
      throw new CommandError(
        'AuthenticationFailed',
        `Authentication failed: ${address} is over the limit on the rate of failed logins. Try again in a few seconds.`,
      );
    }
    const payload = challenge.verify(message);
    const isCurrent = this.guard.findUser(id, connection)?.verifier.storedKey === user?.verifier.storedKey;
    if (!payload || !user || !isCurrent) {
      this.#byUser.fail(attempt);
      this.#byAddress.fail(address);
      // An unknown name is not logged, because it may be a password typed in the wrong place.
      this.core.log.warn({ address, user: user && describeAccount(id) }, 'a login failed');
      throw failed();
    }
    const digest = hash('sha256', describeAccount(id), 'base64url');
    connection.login = { id, uuid: user.uuid, digest, grants: undefined, version: -1 };
    if (!skipsEmptyExchange) this.#conversations.set(connection, { ...conversation, challenge: undefined });
    return { payload, done: skipsEmptyExchange };
  }
}
