import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import type { Random } from '../../../src/cli/verify/random.js';

/** Puts what the engine leaves to chance, its ids and the garbage collector, under the seed until the result is called. */
export function seedChance(random: Random): () => void {
  const { randomBytes, randomInt, randomUUID } = crypto;
  const RealRef = WeakRef;
  const bytes = (length: number) => Buffer.from(Array.from({ length }, () => random.between(0, 255)));
  const install = (functions: object, weakRef: unknown) => {
    Object.assign(crypto, functions);
    Object.assign(globalThis, { WeakRef: weakRef });
    syncBuiltinESMExports();
  };
  class FickleRef {
    constructor(private target: object | undefined) {}

    deref() {
      if (random.chance(0.2)) this.target = undefined;
      return this.target;
    }
  }
  const seeded = {
    randomBytes: bytes,
    randomInt: (least: number, beyond: number) => random.between(least, beyond - 1),
    randomUUID: () => bytes(16).toString('hex'),
  };
  install(seeded, FickleRef);
  return () => install({ randomBytes, randomInt, randomUUID }, RealRef);
}
