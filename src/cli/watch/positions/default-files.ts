import { hash } from 'node:crypto';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type Job, selectionOf, streamOf } from '../job.js';
import type { Survey } from '../survey.js';

/** Names are hashes because a namespace may hold any character, and differ from another only by case. */
const digestOf = (...parts: string[]): string => hash('sha256', parts.join('\0')).slice(0, 32);

/** Where the positions of one stream are kept for the watches that name no place for theirs. */
export class DefaultFiles {
  readonly #directory: string;
  readonly #prefix: string;
  /** The first release kept one position for the whole stream. */
  readonly #sharedName: string;

  /** A restore changes a cluster's id, and a job must still find its position then, to learn that it is too late. */
  constructor(
    dataDir: string,
    { clusterId, firstClusterId }: Survey,
    private readonly job: Job,
  ) {
    this.#directory = join(dataDir, 'watch');
    this.#prefix = `${digestOf(firstClusterId, streamOf(job))}-`;
    this.#sharedName = `${digestOf(clusterId, streamOf(job))}.json`;
  }

  /** The file of this selection of events and this destination, which no other watch writes. */
  get own(): string {
    const { flags } = this.job;
    const { exec, to, snapshot } = flags;
    // A webhook's credentials may change without it becoming another.
    const webhook = to && new URL(to.url);
    const printing = `${process.stdout.isTTY ? 'terminal' : 'stdout'}${snapshot ? ' snapshot' : ''}`;
    const destination = webhook ? webhook.origin + webhook.pathname : exec === undefined ? printing : `exec ${exec}`;
    return join(this.#directory, `${this.#prefix}${digestOf(selectionOf(flags), destination)}.json`);
  }

  /** The file that any watch of the stream wrote last. */
  async latest(): Promise<string | undefined> {
    const names = await readdir(this.#directory).catch(() => []);
    const isOfStream = (name: string) =>
      name === this.#sharedName || (name.startsWith(this.#prefix) && name.endsWith('.json'));
    const paths = names.filter(isOfStream).map((name) => join(this.#directory, name));
    const files = await Promise.all(paths.map(async (path) => ({ path, savedMs: (await stat(path)).mtimeMs })));
    return files.sort((a, b) => b.savedMs - a.savedMs)[0]?.path;
  }
}
