import type { Position } from './token.js';

/** Counts the events that a node applies, which are those of the whole cluster, and the commits that made them. */
export class EventTally {
  commits = 0;
  events = 0;
  #time = 0;
  #index = 0;

  count({ time, index }: Position): void {
    if (time !== this.#time) this.commits++;
    // A rename is filed twice at one position.
    else if (index === this.#index) return;
    this.events++;
    this.#time = time;
    this.#index = index;
  }
}
