import { hostOf, isLoopback } from '../../daemon/system/hosts.js';
import { Failure } from '../failure.js';
import { readTextFile } from '../input/text-file.js';
import { unquote } from '../units.js';

/** What `--to` names. */
export interface DestinationUrl {
  readonly kind: 'webhook' | 'postgres' | 'mongodb';
  readonly url: string;
  /** Whether the command line itself holds something that may be a secret. */
  readonly isExposed: boolean;
}

const KINDS = new Map<string, DestinationUrl['kind']>([
  ['http', 'webhook'],
  ['https', 'webhook'],
  ['postgres', 'postgres'],
  ['postgresql', 'postgres'],
  ['mongodb', 'mongodb'],
  ['mongodb+srv', 'mongodb'],
]);

async function readUrl(input: string): Promise<string> {
  const [variable, path] = [/^env:(\w+)$/.exec(input)?.[1], /^@(.+)$/s.exec(input)?.[1]];
  const text = variable ? process.env[variable] : path ? await readTextFile(path) : input;
  if (text?.trim()) return unquote(text);
  if (variable) throw new Failure('usage', `The environment variable ${variable} is not set.`);
  throw new Failure('usage', path ? `${path} is missing or empty.` : 'The URL is empty.');
}

/** Reads a URL, `@FILE` or `env:NAME`. No message repeats the URL, because it may hold a secret. */
export async function parseDestinationUrl(text: string): Promise<DestinationUrl> {
  const input = unquote(text);
  const given = await readUrl(input);
  const scheme = /^([\w+]+):\/\//.exec(given)?.[1]?.toLowerCase() ?? '';
  const kind = KINDS.get(scheme);
  if (!kind) {
    const hint = 'To keep its secrets off the command line, write @FILE or env:NAME.';
    throw new Failure('usage', 'A destination begins with https://, postgres:// or mongodb://.', hint);
  }
  if (/[\r\n]/.test(given)) throw new Failure('usage', 'The URL has more than one line.');
  const url = scheme + given.slice(scheme.length);
  // An unescaped slash in a password would make the text before it look like the host, and messages print the host.
  if (/^[^/]*\/\/[^/?#@]*:[^/?#@]*[/?#][^?]*@/.test(url) && kind !== 'webhook') throw malformed();
  const maySecret = kind === 'webhook' ? checkWebhook(url) : /:[^/]*@|password|secret|token/i.test(url);
  return { kind, url, isExposed: maySecret && given === input };
}

const malformed = (): Failure =>
  new Failure('usage', 'The URL is malformed.', 'In a password, write / ? # @ and % as %2F %3F %23 %40 and %25.');

/** Returns whether the URL has more than an origin. */
function checkWebhook(text: string): boolean {
  if (!URL.canParse(text)) throw malformed();
  const url = new URL(text);
  if (url.protocol === 'http:' && !isLoopback(hostOf(url))) {
    throw new Failure('usage', 'Plain http is only for loopback, since anyone on the way could read it.', 'Use https.');
  }
  return url.href !== `${url.origin}/`;
}
