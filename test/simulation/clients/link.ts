import { type Document, deserialize, serialize } from 'bson';
import type { Connection } from '../../../src/daemon/wire/connection.js';
import { Doc } from '../../../src/engine/base/bson/document.js';
import type { Host } from '../world/host.js';
import type { World } from '../world/world.js';

export const DATABASE = 'sim';

const TIMEOUT_MS = 1200;

/** What a client knows when no reply came. */
const SILENCE = { ok: 0, codeName: 'Silence' };
const OUTAGES = ['Silence', 'InterruptedDueToReplStateChange', 'ShutdownInProgress', 'HostUnreachable'];

export const isOutage = (reply: Document): boolean => OUTAGES.includes(reply.codeName);

export const hasLabel = (reply: Document, label: string): boolean => reply.errorLabels?.includes(label) ?? false;

/** Whether the command succeeded. Throws on an error that neither an outage nor one of the excuses explains. */
export function succeeded(reply: Document, ...excuses: string[]): boolean {
  if (reply.ok || isOutage(reply) || excuses.includes(reply.codeName)) return reply.ok === 1;
  throw new Error(`a client got an unexpected error: ${reply.codeName}: ${reply.errmsg}`);
}

const brief = ({ $clusterTime: _, ...fields }: Document) =>
  JSON.stringify(fields)
    .replace(/x{20,}/g, '…')
    .slice(0, 300);

/** Runs a wire command on a node. After silence it may still run, much later. */
export function send(
  { scheduler, weather, fail, trace }: World,
  host: Host,
  command: Document,
  timeoutMs = TIMEOUT_MS,
): Promise<Document> {
  const { process } = host.machine;
  const { dispatcher } = host;
  if (!process || !dispatcher) return scheduler.sleep(100).then(() => SILENCE);
  const bytes = Buffer.from(serialize({ ...command, $db: command.$db ?? DATABASE }, { ignoreUndefined: true }));
  const sentMs = scheduler.nowMs;
  return new Promise((resolve) => {
    const breaks = weather.hasMishap();
    const connection = { isClosed: false };
    const cancel = scheduler.after(breaks ? weather.delayMs() : timeoutMs, () => {
      connection.isClosed = true;
      resolve(SILENCE);
    });
    const serve = async () => {
      if (host.dispatcher !== dispatcher) return;
      const { document } = await dispatcher.answer(Doc.read(bytes), connection as Connection);
      const reply = deserialize(document.toBytes());
      trace?.(`${scheduler.nowMs} ms: ${host.id} answers ${brief(command)} of ${sentMs} ms with ${brief(reply)}`);
      process.after(weather.delayMs(), () => {
        if (breaks) return;
        cancel();
        resolve(reply);
      });
    };
    process.receive(weather.delayMs(), () => serve().catch(fail));
  });
}
