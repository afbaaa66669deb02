import type { PeerHandler, Peers } from '../../../src/engine/base/peers.js';
import type { Machine, Process } from './process.js';
import type { Weather } from './weather.js';

/** Links between nodes, on which messages overtake each other, and vanish without a word in a partition. */
export class Network {
  readonly #handlers = new Map<Process, PeerHandler | undefined>();

  /** A machine's name is its peer address. */
  constructor(
    private readonly machines: readonly Machine[],
    private readonly weather: Weather,
  ) {}

  connect(caller: Process): Peers {
    const pending = new Map<() => void, string>();
    const disconnect = (address: string) => {
      for (const [fail, to] of pending) if (to === address) fail();
    };
    return {
      disconnect,
      serve: (handler) => this.#handlers.set(caller, handler),
      call: (address, request) =>
        new Promise((resolve, reject) => {
          const machine = this.machines.find(({ name }) => name === address);
          const callee = machine?.process;
          const end = (settle: () => void) => {
            pending.delete(fail);
            callee?.mourners.delete(hangUp);
            settle();
          };
          const answer = (settle: () => void) => {
            if (!machine?.unreached.has(caller.machine)) caller.after(this.weather.delayMs(), () => end(settle));
          };
          const broken = () => reject(new Error(`the link to ${address} broke`));
          const fail = () => end(broken);
          const hangUp = () => answer(broken);
          pending.set(fail, address);

          if (caller.isDead || (machine && caller.machine.unreached.has(machine))) return;
          if (!callee) return void hangUp();
          callee.mourners.add(hangUp);
          if (this.weather.hasMishap()) caller.after(this.weather.delayMs(), () => disconnect(address));
          const copy = Buffer.from(request);
          callee.after(this.weather.delayMs(), () => {
            const handler = this.#handlers.get(callee);
            if (!handler) return hangUp();
            handler(copy)
              .then((reply) => Buffer.from(reply))
              .then(
                (reply) => callee.isDead || answer(() => resolve(reply)),
                ({ message }: Error) => answer(() => reject(new Error(message))),
              );
          });
        }),
    };
  }
}
