/** Finds how far each activity falls behind the clock. */
export class StallGauge {
  #reachedMs = new Map();
  #longestMs = new Map();

  /** Notes that an activity has dealt with all that happened until this time. */
  note(activity, reachedMs = Date.now()) {
    const beforeMs = this.#reachedMs.get(activity) ?? reachedMs;
    this.#longestMs.set(activity, Math.max(this.#longestMs.get(activity) ?? 0, Date.now() - beforeMs));
    this.#reachedMs.set(activity, Math.max(beforeMs, reachedMs));
  }

  /** The activities that have not yet dealt with all that happened until this time. */
  behind(activities, timeMs) {
    return activities.filter((activity) => !(this.#reachedMs.get(activity) >= timeMs));
  }

  /** The longest stall of each activity since the last call, in seconds. One that still lasts counts too. */
  take() {
    for (const [activity, reachedMs] of this.#reachedMs) this.note(activity, reachedMs);
    const stalls = [...this.#longestMs].map(([activity, ms]) => [activity, Math.round(ms / 100) / 10]);
    this.#longestMs.clear();
    return Object.fromEntries(stalls);
  }
}
