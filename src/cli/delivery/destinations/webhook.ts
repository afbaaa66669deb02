import { createHmac, hash } from 'node:crypto';
import http, { type IncomingMessage, type OutgoingHttpHeaders, STATUS_CODES } from 'node:http';
import https from 'node:https';
import { asDocument, fieldOf, stringOf } from '../../ejson/raw.js';
import { toJsonArray } from '../../ejson/write.js';
import { tokenOf } from '../../events/event.js';
import { Failure } from '../../failure.js';
import { readTextFile } from '../../input/text-file.js';
import { formatDuration, unquote } from '../../units.js';
import { type Batch, type Destination, Outage, Rejection, type Send } from '../destination.js';

const TIMEOUT_MS = 30_000;
/** The answers that an event may be the cause of. Any other is about the server, the URL or the credentials. */
const REJECTING_STATUSES = new Set([400, 409, 413, 422, 500]);
const SECRET = /^(?:whsec_)?([A-Za-z0-9+/]{2,}={0,2})$/;

export interface WebhookSettings {
  readonly url: URL;
  readonly signingKey: Buffer | undefined;
  readonly timeoutMs: number | undefined;
}

export async function readSigningKey(path: string): Promise<Buffer> {
  const secret = await readTextFile(path);
  if (secret === undefined) throw new Failure('usage', `--secret-file: there is no file ${path}.`);
  const base64 = SECRET.exec(unquote(secret))?.[1];
  if (base64) return Buffer.from(base64, 'base64');
  const hint = 'Make one with `echo whsec_$(openssl rand -base64 32)`, and give the receiver the same.';
  throw new Failure('usage', `${path} does not hold a secret: whsec_ followed by base64.`, hint);
}

/** POSTs each batch as a JSON array, with the headers that Standard Webhooks specifies. */
export class WebhookDestination implements Destination {
  readonly name: string;
  readonly batchEventsMax = 1000;
  readonly isTransactional = false;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(private readonly settings: WebhookSettings) {
    // Many services put the secret in the path.
    this.name = settings.url.origin;
    this.#protocol = settings.url.protocol === 'https:' ? https : http;
    this.#agent = new this.#protocol.Agent({ keepAlive: true });
  }

  prepare(batch: Batch): Send {
    const [body, id] = [toJsonArray(batch.events), messageIdOf(batch)];
    return async (signal) => {
      const { signingKey } = this.settings;
      const timestamp = Math.floor(Date.now() / 1000);
      const headers = {
        'content-type': 'application/json',
        'user-agent': 'tesela',
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        ...(signingKey && { 'webhook-signature': sign(signingKey, id, timestamp, body) }),
      };
      check(await this.#post(headers, body, signal));
    };
  }

  async close(): Promise<void> {
    this.#agent.destroy();
  }

  #post(headers: OutgoingHttpHeaders, body: Buffer, signal: AbortSignal): Promise<IncomingMessage> {
    const { url, timeoutMs = TIMEOUT_MS } = this.settings;
    return new Promise((resolve, reject) => {
      const request = this.#protocol.request(
        url,
        { method: 'POST', headers, agent: this.#agent, signal },
        (response) => {
          // The status is the answer. The body is read only so that the connection can be used again.
          response.on('error', () => {}).resume();
          resolve(response);
        },
      );
      const timer = setTimeout(
        () => request.destroy(new Error(`no answer in ${formatDuration(timeoutMs)}`)),
        timeoutMs,
      );
      request.on('close', () => clearTimeout(timer));
      request.on('error', (error: NodeJS.ErrnoException) => reject(new Outage(error.message || String(error.code))));
      request.end(body);
    });
  }
}

const sign = (key: Buffer, id: string, timestamp: number, body: Buffer): string =>
  `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.`).update(body).digest('base64')}`;

/** A pipeline may set an `eventId` of its own, which need not tell events apart as this does. */
const NODES_EVENT_ID = /^([\dA-F]{40}|[\dA-F]{46}(-END)?)$/;

/** The same for the same events, so a receiver that remembers `webhook-id` never drops a batch with others in it. */
function messageIdOf({ events, position }: Batch): string {
  const eventIds = events.map((event) => {
    const eventId = stringOf(fieldOf(asDocument(event), 'eventId')) ?? '';
    return NODES_EVENT_ID.test(eventId) ? eventId : tokenOf(event);
  });
  return `msg_${hash('sha256', eventIds.join() || position).slice(0, 32)}`;
}

function check({ statusCode = 0, headers }: IncomingMessage): void {
  if (statusCode >= 200 && statusCode < 300) return;
  const answer = `it answered ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`.trim();
  const retryAfter = headers['retry-after'];
  // The same body would be too large again, so it is halved at once.
  const isTooLarge = statusCode === 413;
  if (REJECTING_STATUSES.has(statusCode) && retryAfter === undefined) throw new Rejection(answer, isTooLarge);
  const isRedirect = statusCode >= 300 && statusCode < 400;
  throw new Outage(isRedirect ? `${answer}, and redirects are not followed` : answer, delayMsOf(retryAfter));
}

/** `Retry-After` holds a number of seconds or a date. */
const delayMsOf = (retryAfter = ''): number =>
  (/^[\d.]+$/.test(retryAfter) ? 1000 * Number(retryAfter) : Date.parse(retryAfter) - Date.now()) || 0;
