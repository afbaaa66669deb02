type Cleanup = () => unknown;

/** Owns sockets, tables, processes and folders, and releases them newest first, however the work ends. */
export class Scope {
  readonly #cleanups: Cleanup[] = [];
  readonly #shared = new Map<string, Promise<unknown>>();
  #closing: Promise<void> | undefined;

  get isOpen(): boolean {
    return this.#closing === undefined;
  }

  defer(cleanup: Cleanup): void {
    if (this.isOpen) this.#cleanups.push(cleanup);
    // Work that outlived its deadline may still acquire things.
    else void release(cleanup);
  }

  /** What `create` gave when this scope was first asked for that name. */
  share<T>(name: string, create: () => Promise<T>): Promise<T> {
    if (!this.#shared.has(name)) this.#shared.set(name, create());
    return this.#shared.get(name) as Promise<T>;
  }

  /** Runs `work` in a scope that closes when it ends, or when this one does. */
  async within<T>(work: (scope: Scope) => Promise<T>): Promise<T> {
    if (!this.isOpen) throw new Error('the run was stopped');
    const inner = new Scope();
    this.defer(() => inner.close());
    try {
      return await work(inner);
    } finally {
      await inner.close();
    }
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      for (const cleanup of this.#cleanups.splice(0).reverse()) await release(cleanup);
    })();
    return this.#closing;
  }
}

async function release(cleanup: Cleanup): Promise<void> {
  try {
    await cleanup();
  } catch (error) {
    console.error(`could not clean up: ${messageOf(error)}`);
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
