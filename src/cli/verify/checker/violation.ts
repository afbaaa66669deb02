import type { ChangeEvent } from './evidence.js';

/** The guarantees, by the names under which `tesela verify --json` reports a breach. */
export type Guarantee =
  | 'order'
  | 'agreement'
  | 'loss'
  | 'repeat'
  | 'phantom'
  | 'atomicity'
  | 'real-time'
  | 'lost-update'
  | 'conservation'
  | 'replay'
  | 'stale-read'
  | 'inconclusive';

export interface Violation {
  readonly guarantee: Guarantee;
  readonly message: string;
  readonly events: readonly ChangeEvent[];
}

export const violation = (guarantee: Guarantee, message: string, ...events: ChangeEvent[]): Violation => ({
  guarantee,
  message,
  events,
});
