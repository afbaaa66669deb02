import { open } from 'node:fs/promises';
import { addAbortSignal, type Readable } from 'node:stream';
import type { MongoClient } from 'mongodb';
import { Failure, toFailure } from '../failure.js';
import { type CollectionName, namespaceOf } from '../input/namespace.js';
import { formatBar, ProgressLine } from '../output/progress.js';
import { formatCount, formatNumber, formatSize } from '../units.js';
import { BadLine, DocumentReader } from './document-reader.js';
import { Loader } from './loader.js';

const CHUNK_BYTES = 256 * 1024;

export interface Input {
  readonly name: string;
  readonly stream: Readable;
  /** Unknown for a pipe. */
  readonly bytes?: number;
}

export interface ImportResult {
  readonly namespace: string;
  readonly inserted: number;
  readonly replaced: number;
}

interface ImportRequest {
  readonly client: MongoClient;
  readonly into: CollectionName;
  readonly input: Input;
  readonly upserts: boolean;
  readonly interruption: AbortSignal;
}

export async function openInput(path: string | undefined): Promise<Input> {
  if (path === undefined || path === '-') return { name: 'standard input', stream: process.stdin };
  const file = await open(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') throw new Failure('usage', `There is no file "${path}".`);
    throw new Failure('failed', `Cannot read ${path}: ${error.message}`);
  });
  const status = await file.stat();
  if (status.isDirectory()) throw new Failure('usage', `${path} is a directory.`, 'Import its files one at a time.');
  return { name: path, stream: file.createReadStream({ highWaterMark: CHUNK_BYTES }), bytes: status.size };
}

/** Stores the documents of the input in order, up to the first that is bad. A failure says what was stored. */
export async function importDocuments(request: ImportRequest): Promise<ImportResult> {
  const { client, into, input, upserts, interruption } = request;
  const loader = new Loader(client, into, upserts);
  const reader = new DocumentReader((document) => loader.add(document));
  const progress = new ProgressLine();
  let readBytes = 0;
  let readFailure: Error | undefined;
  try {
    for (const signal of [interruption, loader.failed]) addAbortSignal(signal, input.stream);
    for await (const chunk of input.stream) {
      reader.push(chunk);
      await loader.send();
      readBytes += chunk.length;
      progress.show(describeProgress(loader, readBytes, input));
    }
    reader.end();
  } catch (error) {
    readFailure = interruption.reason ?? error;
  }
  await loader.drain();
  progress.clear();
  // What the loader met comes earlier in the input than what the reader did.
  const failure: Error | undefined = loader.failed.reason ?? readFailure;
  if (failure) throw explain(failure, loader, request);
  return { namespace: namespaceOf(into), inserted: loader.inserted, replaced: loader.replaced };
}

function describeProgress({ inserted, replaced }: Loader, readBytes: number, { bytes }: Input): string {
  const stored = formatCount(inserted + replaced, 'document');
  if (!bytes) return `Importing: ${stored}, ${formatSize(readBytes)} read`;
  const share = readBytes / bytes;
  return `Importing ${formatBar(share)} ${Math.floor(100 * share)}% of ${formatSize(bytes)}, ${stored}`;
}

function explain(error: Error, loader: Loader, { input, into }: ImportRequest): Failure {
  const outcome = describeStored(loader, namespaceOf(into));
  if (error instanceof BadLine) {
    return new Failure(
      'failed',
      `Stopped at line ${error.line} of ${input.name}: ${error.message}\n${outcome}`,
      error.hint,
    );
  }
  const { reason, message, hint } = toFailure(error);
  return new Failure(reason, `${message}\n${outcome}`, hint);
}

function describeStored({ inserted, replaced, lastLine, unconfirmed }: Loader, namespace: string): string {
  const count = inserted + replaced;
  const stored = `Stored ${formatCount(count, 'document')} in ${namespace}`;
  const known = count === 0 ? stored : `${stored}: the first in the input, up to the one on line ${lastLine}`;
  if (unconfirmed.length === 0) return `${known}${count === 0 ? '' : ', and nothing after that'}.`;
  const lines = `lines ${unconfirmed[0]?.line} to ${unconfirmed.at(-1)?.line}`;
  return `${known}. Of the next ${formatNumber(unconfirmed.length)}, on ${lines}, some may be stored too.`;
}
