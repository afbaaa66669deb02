import { setTimeout as sleep } from 'node:timers/promises';
import { attempt } from '../../../src/cli/verify/cluster.js';

/** Steps that repeat in the background. An error that faults explain is passed over, and any other ends the trial. */
export class Loops {
  #running = [];
  #isStopped = false;

  constructor(private readonly fail) {}

  repeat(pauseMs, step) {
    const loop = async () => {
      for (; !this.#isStopped; await sleep(pauseMs)) await attempt(step);
    };
    this.#running.push(loop().catch(this.fail));
  }

  async stop() {
    this.#isStopped = true;
    await Promise.all(this.#running);
  }
}
