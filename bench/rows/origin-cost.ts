import { compressSync } from 'lz4-napi';
import { type Meter, median } from '../harness/meter.js';
import { importFromProject } from '../harness/programs.js';

const COMMITS = 2000;

const engine = <Module>(path: string) => importFromProject<Module>(`dist/engine/${path}.js`);

/**
 * The milliseconds that an origin adds to one insert. Origins cannot be turned off, so this runs the engine's own steps
 * that handle them, in this process, with origins and without: making one, encoding the commit and its event, and
 * packing the event into a block.
 */
export async function timeOrigins(bson: Buffer, meter: Meter): Promise<number> {
  type Unknowns = (...values: unknown[]) => unknown;
  type Maker<Made> = new (...values: unknown[]) => Made;
  const { Doc } = await engine<{ Doc: { read: Unknowns } }>('base/bson/document');
  const { Origins } = await engine<{ Origins: Maker<{ next: Unknowns }> }>('base/origin');
  const { encodeCommit } = await engine<{ encodeCommit: Unknowns }>('storage/journal/encoding');
  const { EventEncoder } = await engine<{ EventEncoder: Maker<{ write: Unknowns }> }>('storage/history/events/encoder');
  const { joinEvents } = await engine<{ joinEvents(events: unknown[]): Buffer }>('storage/history/archive/block');

  let time = 2 ** 51;
  const origins = new Origins('n1', 0, () => time);
  const collection = { namespace: 'shop.orders', uuid: Buffer.alloc(16) };
  const write = {
    kind: 'insert',
    namespace: 'shop.orders',
    key: 'key',
    document: Doc.read(bson),
    grownBytes: bson.length,
  };
  const commitAll = (hasOrigins: boolean) => {
    const startedMs = performance.now();
    const events = Array.from({ length: COMMITS }, () => {
      const origin = hasOrigins ? origins.next('insert', { user: 'billing', appName: 'checkout-service' }) : undefined;
      encodeCommit({ versions: [['shop.orders', 1]], keys: [1], effects: [write], origin });
      return new EventEncoder('0'.repeat(16), ++time, 0, undefined, origin).write(collection, write);
    });
    compressSync(joinEvents(events));
    return performance.now() - startedMs;
  };
  return median(await meter.sample(async () => commitAll(true) - commitAll(false))) / COMMITS;
}
