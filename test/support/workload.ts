import { MongoNetworkError } from 'mongodb';
import { expect } from 'vitest';

/** The next events of a stream, which is then closed. */
export async function take(stream, count) {
  const events = [];
  while (events.length < count) events.push(await stream.next());
  await stream.close();
  return events;
}

/** A token from which a stream will see every later write to the collection. */
export async function tokenOf(collection) {
  const stream = collection.watch([], { maxAwaitTimeMS: 1 });
  await stream.tryNext();
  await stream.close();
  return stream.resumeToken;
}

/** The collection as an application uses it that sends an insert again for as long as its fate is unknown. */
export function patiently(items) {
  const insertOne = (document, isRetry = false) =>
    items.insertOne(document).catch((error) => {
      if (error.hasErrorLabel('RetryableWriteError') || error instanceof MongoNetworkError)
        return insertOne(document, true);
      if (!isRetry || error.code !== 11000) throw error;
    });
  return { insertOne, watch: items.watch.bind(items) };
}

/**
 * Inserts 0, 1, 2… one at a time, while a stream follows them. Neither does anything about an error beyond what the
 * driver does by itself, so the first that reaches the application fails the test.
 */
export class Workload {
  written = 0;
  seen = [];
  #failure;
  #isStopping = false;
  #stream;
  #writing;

  static async start(collection) {
    const workload = new Workload();
    workload.#stream = collection.watch([], { resumeAfter: await tokenOf(collection) });
    const fail = (error) => {
      workload.#failure ??= error;
    };
    workload.#read().catch(fail);
    workload.#writing = workload.#write(collection).catch(fail);
    await workload.advance();
    return workload;
  }

  /** Resolves once some more writes have been both acknowledged and streamed. */
  async advance() {
    const goal = this.written + 10;
    await expect.poll(() => this.#failure !== undefined || this.seen.length >= goal).toBe(true);
    if (this.#failure) throw this.#failure;
  }

  /** Checks that the stream gave each write once, in order. */
  async finish() {
    await this.advance();
    this.#isStopping = true;
    await this.#writing;
    await expect.poll(() => this.#failure ?? this.seen.length).toBe(this.written);
    expect(this.seen).toEqual([...Array(this.written).keys()]);
    await this.#stream.close();
  }

  async #write(collection) {
    for (; !this.#isStopping; this.written++) {
      await collection.insertOne({ _id: this.written });
      // Leaves the processor to the nodes.
      await new Promise((resolve) => setTimeout(resolve, 15));
    }
  }

  async #read() {
    for await (const { documentKey } of this.#stream) this.seen.push(documentKey._id);
  }
}
