import { EventCounter } from '../harness/event-counter.js';
import type { Scope } from '../harness/scope.js';
import { MongoConnection, type MongoEndpoint } from '../protocols/mongo-connection.js';
import type { Namespace } from './mongo-client.js';
import { MongoCursor } from './mongo-cursor.js';
import type { MongoStore } from './mongo-store.js';
import { cycle } from './orders.js';

const STREAMS_A_COLLECTION = 100;
const BUFFER_BYTES = 2048;

/** The connections to one collection, through one node, and one more to end their streams by. */
interface Section {
  namespace: Namespace;
  connections: MongoConnection[];
  control: MongoConnection;
}

/** Very many clients, each with a connection of its own, that watch collections which nobody writes to. */
export class MongoCrowd {
  private constructor(private readonly sections: Section[]) {}

  /** A section at a time, which keeps within the server's queue of new connections. */
  static async connect(scope: Scope, store: MongoStore, size: number): Promise<MongoCrowd> {
    const sections: Section[] = [];
    for (let left = size; left > 0; left -= STREAMS_A_COLLECTION) {
      const { namespace } = await store.createTable(scope);
      const endpoint: MongoEndpoint = { ...cycle(store.endpoints, sections.length), bufferBytes: BUFFER_BYTES };
      const open = () => MongoConnection.open(scope, endpoint);
      const connections = await Promise.all(Array.from({ length: Math.min(left, STREAMS_A_COLLECTION) }, open));
      sections.push({ namespace, connections, control: await open() });
    }
    return new MongoCrowd(sections);
  }

  /** Runs `work` while every client has a stream that waits for events, and asks again after each `awaitMs`. */
  async whileWatching<T>(awaitMs: number | undefined, work: () => Promise<T>): Promise<T> {
    const events = new EventCounter();
    let isWatching = true;
    const follow = async (cursor: MongoCursor) => {
      while (isWatching) events.add((await cursor.next()).count);
    };
    const endings: (() => Promise<unknown>)[] = [];
    for (const { namespace, connections, control } of this.sections) {
      const cursors = connections.map((connection) => new MongoCursor(connection, namespace, awaitMs));
      await Promise.all(cursors.map((cursor) => cursor.open([{ $changeStream: {} }], 0)));
      const following = cursors.map((cursor) => follow(cursor).catch((error) => events.fail(error)));
      endings.push(async () => {
        await MongoCursor.kill(control, namespace, cursors);
        await Promise.all(following);
      });
    }
    const result = await work();
    await events.reach(0);
    isWatching = false;
    await Promise.all(endings.map((end) => end()));
    return result;
  }
}
