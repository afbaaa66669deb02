/** A read of one collection by one plan. */
export interface Search {
  /** The plan in MongoDB's words, such as `IXSCAN { status: 1 }`. It holds no value from a filter or a document. */
  readonly planSummary: string;
  /** It rises as the search goes on. */
  readonly examinedCount: number;
}

const wider = (a: Search | undefined, b: Search | undefined) =>
  a && b && b.examinedCount > a.examinedCount ? b : (a ?? b);

/**
 * What the searches of one operation have examined. A join or a batch of writes makes very many, so it keeps only
 * those that may still be running: the first, which feeds a pipeline, and the latest.
 */
export class SearchTally {
  #latest: Search | undefined;
  #widestEnded: Search | undefined;
  #endedCount = 0;

  constructor(private readonly first: Search) {}

  get examinedCount(): number {
    return this.first.examinedCount + this.#endedCount + (this.#latest?.examinedCount ?? 0);
  }

  /** Of the search that has examined the most. */
  get planSummary(): string {
    return (wider(wider(this.first, this.#widestEnded), this.#latest) as Search).planSummary;
  }

  add(search: Search): this {
    if (search === this.first || search === this.#latest) return this;
    this.#endedCount += this.#latest?.examinedCount ?? 0;
    this.#widestEnded = wider(this.#widestEnded, this.#latest);
    this.#latest = search;
    return this;
  }
}
