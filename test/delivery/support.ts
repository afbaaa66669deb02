import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { BSON } from 'mongodb';
import pg from 'pg';
import { expect, onTestFinished } from 'vitest';
import { eventsIn } from '../cli/run.js';

export const ALL = ['--from-oldest', '--until', 'now'];

/** The JSON lines of a file in a user's home. */
export function linesIn({ home }, name) {
  const path = join(home, name);
  return existsSync(path) ? eventsIn(readFileSync(path, 'utf8')) : [];
}

/** The command that a hint gives after these words. */
export const hintIn = (stderr, words) => new RegExp(`${words} \`([^\`]*)\``).exec(stderr)?.[1];

/** A real HTTP server, which lasts for one test. */
export class Receiver {
  /** Each with its `headers`, `body`, `events`, `atMs` and the `status` that it was answered with. */
  requests = [];
  url = '';
  #port = 0;
  #server;

  /** @param answer Gives a request's status, or its status and headers, or nothing to leave it unanswered. */
  constructor(public answer = (_request) => 200) {
    onTestFinished(() => this.stop());
  }

  /** The events of the requests that were answered with success. */
  get accepted() {
    return this.requests.filter(({ status }) => status < 300).flatMap(({ events }) => events);
  }

  async start() {
    this.#server = createServer(async (incoming, response) => {
      const body = await text(incoming).catch(() => undefined);
      if (body === undefined) return;
      const request = {
        headers: incoming.headers,
        url: incoming.url,
        body,
        events: JSON.parse(body),
        atMs: Date.now(),
      };
      this.requests.push(request);
      const [status, headers] = [this.answer(request)].flat();
      request.status = status;
      if (status) response.writeHead(status, headers).end();
    });
    await once(this.#server.listen(this.#port, '127.0.0.1'), 'listening');
    this.#port = this.#server.address().port;
    this.url = `http://127.0.0.1:${this.#port}`;
    return this;
  }

  stop() {
    this.#server?.close();
    this.#server?.closeAllConnections();
  }
}

const EXACT = { promoteValues: false, bsonRegExp: true };

/** Each collection of a database, as its documents by their `_id`, in canonical Extended JSON. */
export async function contentsOf(db) {
  const contents = {};
  for (const { name } of await db.listCollections({ type: 'collection' }).toArray()) {
    contents[name] = byId(await db.collection(name).find({}, EXACT).toArray());
  }
  return contents;
}

const canonical = (value) => BSON.EJSON.serialize(value, { relaxed: false });
const byId = (documents) =>
  Object.fromEntries(documents.map((document) => [JSON.stringify(canonical(document._id)), canonical(document)]));

/** The same for the tables of a schema. It checks on the way that each row's `id` is its document's. */
export async function tablesOf(postgres, schema) {
  const contents = {};
  const read = (json) => BSON.EJSON.parse(json, { relaxed: false });
  for (const { tablename } of await postgres.rows('SELECT tablename FROM pg_tables WHERE schemaname = $1', [schema])) {
    const table = [schema, tablename].map(pg.escapeIdentifier).join('.');
    const rows = await postgres.rows(`SELECT id, doc::text, id::jsonb = doc -> '_id' AS agrees FROM ${table}`);
    expect(rows.filter(({ agrees }) => !agrees)).toEqual([]);
    contents[tablename] = byId(rows.map(({ id, doc }) => ({ ...read(doc), _id: read(id) })));
    expect(Object.keys(contents[tablename])).toHaveLength(rows.length);
  }
  return contents;
}
