import { Failure } from '../failure.js';

/** Resolves once the chunk has left this process: with false, if nobody reads any more. */
export function writeToStdout(chunk: Buffer | string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(chunk, (error?: NodeJS.ErrnoException | null) => {
      if (!error) resolve(true);
      else if (error.code === 'EPIPE' || error.code === 'ECONNRESET') resolve(false);
      else reject(new Failure('failed', `Cannot write to standard output: ${error.message}`));
    });
  });
}

/** `writeToStdout` reports its own failure. oclif's listener would also throw it, out of everyone's reach. */
export function ignoreStdoutErrors(): void {
  process.stdout.removeAllListeners('error').on('error', () => {});
}
