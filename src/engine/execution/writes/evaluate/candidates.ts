import type { Doc } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';

/** A document that matched when a search saw it. It is tested again before it is changed. */
export interface Candidate {
  readonly id: Key;
  readonly document?: Doc | undefined;
}

/** What a statement's search has found so far, and how far evaluation has got through it. */
export class Candidates {
  /** Whether the search has nothing further to add. */
  isComplete: boolean;
  #found: Candidate[];
  #position = 0;

  /** If the ids are given, no search is needed. */
  constructor(ids?: readonly Key[]) {
    this.#found = ids?.map((id) => ({ id })) ?? [];
    this.isComplete = ids !== undefined;
  }

  get next(): Candidate | undefined {
    return this.#found[this.#position];
  }

  get isExhausted(): boolean {
    return this.isComplete && !this.next;
  }

  /** Returns the ids of the next so many candidates. */
  upcoming(count: number): Key[] {
    return this.#found.slice(this.#position, this.#position + count).map(({ id }) => id);
  }

  add(candidates: readonly Candidate[]): void {
    for (const candidate of candidates) this.#found.push(candidate);
  }

  pass(): void {
    this.#position++;
  }

  /** Forgets those that have been passed, once what was done with them is committed. */
  dropPassed(): void {
    this.#found = this.#found.slice(this.#position);
    this.#position = 0;
  }

  /** Goes back to the first that has not been dropped, for another attempt. */
  rewind(): void {
    this.#position = 0;
  }
}
