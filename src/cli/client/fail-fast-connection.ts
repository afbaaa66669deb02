import { Connection } from 'mongodb/lib/cmap/connection.js';

/**
 * A connection whose command fails with a network error if the connection closes while the command is being written.
 *
 * The driver waits only for the socket's `drain` or `error`. A socket that has timed out, or whose peer has just died,
 * emits neither, so the command would wait for ever. An `error` would be passed on unwrapped, and not be retried.
 */
export class FailFastConnection extends Connection {
  override writeCommand(command: object, options: object): Promise<void> {
    return new Promise((resolve, reject) => {
      const fail = () => reject(this.error);
      this.once('close', fail);
      super
        .writeCommand(command, options)
        .then(resolve, reject)
        .finally(() => this.off('close', fail));
    });
  }
}
