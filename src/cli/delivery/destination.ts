import type { Token } from '../events/token.js';
import { Failure } from '../failure.js';

/** Consecutive events of a stream, as raw BSON. */
export interface Batch {
  readonly events: readonly Buffer[];
  /** Resuming here gives what follows these events. */
  readonly position: Token;
  /** Asks a transactional destination to write the events and roll back, to learn whether it would take them. */
  readonly isTrial?: boolean;
}

/**
 * One try at delivering a batch. It resolves once the destination has confirmed the batch, and is called again after an
 * `Outage` or a `Rejection`. Any other error ends the delivery. The signal aborts when nobody waits for it any more.
 */
export type Send = (signal: AbortSignal) => Promise<void>;

/**
 * Where a stream's events go. Batches are sent in order and one at a time.
 *
 * A transactional destination stores each batch's position in the transaction that writes its events, which makes
 * delivery exactly once. It must store the position only over the one that it last read or wrote. If it finds the
 * batch's own position there, an earlier try committed and only the answer was lost, so it has nothing left to do. If it
 * finds any other, it throws `Displaced`. It also gets batches without events, which only move the position.
 */
export interface Destination {
  /** For messages, so it holds no secret. */
  readonly name: string;
  /** The most events in a batch, unless the user says otherwise. */
  readonly batchEventsMax: number;
  /** If so, a source transaction is never cut across batches, however large it is. */
  readonly isTransactional: boolean;
  /** Connects, and resolves with the position that the destination stores, if it has one. It may be called again. */
  open?(): Promise<Token | undefined>;
  /** Does what it can while the batch before is still being sent, such as encoding. None of that may show yet. */
  prepare(batch: Batch): Send;
  close?(): Promise<void>;
}

/** The destination can take nothing for now, whatever the events are. This never makes a dead letter. */
export class Outage extends Error {
  /** @param retryAfterMs How long the destination has asked to be left alone. */
  constructor(
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** The destination works, and does not take one of the batch's events. */
export class Rejection extends Error {
  /** @param isFinal Whether it is certain that the same event would be rejected again. */
  constructor(
    message: string,
    readonly isFinal = false,
  ) {
    super(message);
  }
}

/** Someone else has moved the position, so the events that were read from the old one must not be delivered. */
export class Displaced extends Failure {
  constructor(message: string, hint?: string) {
    super('failed', message, hint);
  }
}
