import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import type { Gateway } from '../requests/gateway.js';
import { formatAddress } from '../system/hosts.js';
import { measure } from './measures.js';

/** Far more than scrapers and probes need, and far fewer than would starve clients of descriptors. */
const CONNECTIONS_MAX = 64;
const REQUEST_MS_MAX = 10_000;

interface Page {
  readonly status: number;
  readonly text: string;
  readonly contentType?: string;
}

/** Prometheus metrics and readiness over HTTP. It answers from the node's start, before the node serves clients. */
export class MetricsServer {
  #gateway: Gateway | undefined;
  readonly #processMetrics = new Registry();
  readonly #server: Server;

  private constructor(log: Logger) {
    this.#server = createServer({ requestTimeout: REQUEST_MS_MAX }, async (request, response) => {
      const page = await this.#answer(request).catch((error): Page => {
        log.error({ err: error }, 'could not gather the metrics');
        return { status: 500, text: "See the node's log.\n" };
      });
      const type = page.contentType ?? 'text/plain; charset=utf-8';
      response.writeHead(page.status, { 'Content-Type': type, 'X-Content-Type-Options': 'nosniff' }).end(page.text);
    });
    this.#server.maxConnections = CONNECTIONS_MAX;
  }

  static async open(host: string, port: number, log: Logger): Promise<MetricsServer> {
    const metrics = new MetricsServer(log);
    await once(metrics.#server.listen(port, host), 'listening').catch(({ message }: Error) => {
      const address = formatAddress(host, port);
      throw new Error(`Cannot serve metrics on ${address} (${message}). Check --metrics-host and --metrics-port.`);
    });
    collectDefaultMetrics({ register: metrics.#processMetrics });
    const address = formatAddress(host, (metrics.#server.address() as AddressInfo).port);
    log.info({ url: `http://${address}/metrics` }, 'serving metrics');
    return metrics;
  }

  /** @param gateway That of an engine which has caught up, for as long as it is open. */
  report(gateway: Gateway | undefined): void {
    this.#gateway = gateway;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  /** Why clients should go elsewhere, if they should. */
  get #refusal(): string | undefined {
    return this.#gateway ? this.#gateway.refusal?.message : 'This node is catching up';
  }

  async #answer({ method, url }: IncomingMessage): Promise<Page> {
    if (method !== 'GET' && method !== 'HEAD') return { status: 405, text: 'Only GET is allowed.\n' };
    const refusal = this.#refusal;
    switch (url?.split('?')[0]) {
      case '/ready':
        return { status: refusal ? 503 : 200, text: `${refusal ?? 'ready'}\n` };
      case '/metrics': {
        const registry = Registry.merge([measure(this.#gateway, !refusal), this.#processMetrics]);
        return { status: 200, text: await registry.metrics(), contentType: registry.contentType };
      }
      default:
        return { status: 404, text: 'The pages are /metrics and /ready.\n' };
    }
  }
}
