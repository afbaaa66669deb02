import { Doc } from '../../base/bson/document.js';
import type { Key } from '../../base/bson/key.js';
import { decode, decodeFirst, encode } from '../../base/codec.js';
import { checkFormat } from '../../base/format.js';
import type { Namespace } from '../../base/namespace.js';
import type { NodeId } from '../../base/peers.js';
import { ITEMS_PER_STEP, type Sliced } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Patch } from './patch.js';
import type {
  Commit,
  Control,
  Dependency,
  Effect,
  Item,
  JournalRecord,
  KeyHash,
  Lane,
  Part,
  Progress,
  Step,
  Write,
} from './record.js';

// Records as stored. What every write has is packed as tuples; what is rare keeps its field names.

const RECORD_FORMAT = 2;
/** A large commit is encoded as several pieces, end to end, so that it can be encoded and decoded in slices. */
const PIECE_EFFECTS_MAX = 500;
const PIECE_BYTES_MAX = 512 * 1024;

type StoredRecord = [
  format: number,
  writer: NodeId,
  incarnation: number,
  sequence: number,
  replaces: number | undefined,
  wallMs: number,
  items: StoredItem[],
  parts: readonly Part[],
  abandoned: readonly Lane[],
];
/** Version 1 had one lane, which it did not name. */
type Version1Ending = [part: Buffer | undefined, keepsParts: boolean];
type StoredItem =
  Control | [body: Buffer | Lane | undefined, checkedAt: ClusterTime, builtOn: readonly Dependency[] | undefined];
type StoredCommit = [
  Commit['versions'],
  readonly KeyHash[],
  (Effect | StoredWrite)[],
  StoredStep | undefined,
  origin?: Buffer,
];
type StoredWrite = [
  kind: number,
  version: number,
  key: Key,
  document: Doc,
  grownBytes: number,
  description?: Doc,
  disambiguatedPaths?: Doc,
  before?: Doc,
  patch?: Patch,
  imageBase?: ClusterTime,
];
type StoredStep = [session: string, txnNumber: number, number: number, outcome: Step['outcome'] | Counts];
type Counts = [next: number, matched: number, modified: number];

const WRITE_KINDS = ['insert', 'update', 'replace', 'delete'] as const;

export function encodeRecord(record: JournalRecord): Buffer {
  const { writer, incarnation, sequence, replaces, wallMs, parts, abandoned } = record;
  const items = record.items.map(
    (item): StoredItem => (item.kind === 'commit' ? [item.body, item.checkedAt, item.builtOn] : item),
  );
  return encode([
    RECORD_FORMAT,
    writer,
    incarnation,
    sequence,
    replaces,
    wallMs,
    items,
    parts,
    abandoned,
  ] satisfies StoredRecord);
}

export function decodeRecord(bytes: Buffer): JournalRecord {
  const [format, writer, incarnation, sequence, replaces, wallMs, stored, ...ending] = decode<StoredRecord>(bytes);
  checkFormat('A journal record', format, RECORD_FORMAT);
  const items = stored.map(
    (item): Item =>
      Array.isArray(item)
        ? { kind: 'commit', body: item[0] ?? 0, checkedAt: item[1], builtOn: item[2], decoded: undefined }
        : item,
  );
  const [parts, abandoned] = format === 1 ? withLanes(ending as unknown as Version1Ending) : ending;
  return { writer, incarnation, sequence, replaces, wallMs, items, parts, abandoned };
}

const withLanes = ([bytes, keepsParts]: Version1Ending): [Part[], Lane[]] => [
  bytes ? [{ lane: 0, bytes }] : [],
  keepsParts ? [] : [0],
];

/** The first piece has all that is not a key or an effect. Each names the collections that its own effects are in. */
export function* encodeInPieces(commit: Commit): Sliced<Buffer[]> {
  const { keys, effects } = commit;
  if (keys.length <= PIECE_EFFECTS_MAX && endOfPiece(effects, 0) === effects.length) return [encodeCommit(commit)];
  const versions = new Map(commit.versions);
  const pieces = [encodeCommit({ ...commit, keys: [], effects: [] })];
  for (let at = 0; at < keys.length; at += ITEMS_PER_STEP) {
    pieces.push(
      encodeCommit({ versions: [], keys: keys.slice(at, at + ITEMS_PER_STEP), effects: [], step: undefined }),
    );
    yield;
  }
  for (let at = 0; at < effects.length; ) {
    const some = effects.slice(at, endOfPiece(effects, at));
    const namespaces = new Set(some.flatMap((effect) => ('document' in effect ? effect.namespace : [])));
    const named = [...namespaces].map((namespace) => [namespace, versions.get(namespace) as ClusterTime] as const);
    pieces.push(encodeCommit({ versions: named, keys: [], effects: some, step: undefined }));
    at += some.length;
    yield;
  }
  return pieces;
}

function endOfPiece(effects: readonly Effect[], start: number): number {
  const endMax = Math.min(start + PIECE_EFFECTS_MAX, effects.length);
  let end = start;
  for (let bytes = 0; end < endMax && bytes < PIECE_BYTES_MAX; end++) {
    const effect = effects[end] as Effect;
    if (!('document' in effect)) continue;
    bytes += effect.document.byteLength + (effect.before?.byteLength ?? 0) + (effect.description?.byteLength ?? 0);
  }
  return end;
}

export function* decodeCommit(body: Buffer): Sliced<Commit> {
  let [first, rest] = decodeFirst<StoredCommit>(body);
  const commit = unpackCommit(first);
  if (rest.length === 0) return commit;
  const [keys, effects] = [[...commit.keys], [...commit.effects]];
  while (rest.length > 0) {
    yield;
    [first, rest] = decodeFirst<StoredCommit>(rest);
    const piece = unpackCommit(first);
    keys.push(...piece.keys);
    effects.push(...piece.effects);
  }
  return { ...commit, keys, effects };
}

export function encodeCommit({ versions, keys, effects, step, origin }: Commit): Buffer {
  let version = 0;
  const stored = effects.map((effect): Effect | StoredWrite => {
    if (!('document' in effect)) return effect;
    const { kind, namespace, key, document, grownBytes, description, disambiguatedPaths, before, patch } = effect;
    if (versions[version]?.[0] !== namespace) version = versions.findIndex(([name]) => name === namespace);
    const code = WRITE_KINDS.indexOf(kind);
    if (!description && !before) return [code, version, key, document, grownBytes];
    return [code, version, key, document, grownBytes, description, disambiguatedPaths, before, patch, effect.imageBase];
  });
  return encode([versions, keys, stored, step && packStep(step), origin?.toBytes()] satisfies StoredCommit);
}

function unpackCommit([versions, keys, stored, step, origin]: StoredCommit): Commit {
  const effects = stored.map((effect): Effect => {
    if (!Array.isArray(effect)) return effect;
    const [code, version, key, document, grownBytes, description, disambiguatedPaths, before, patch, imageBase] =
      effect;
    const [kind, namespace] = [WRITE_KINDS[code] as Write['kind'], versions[version]?.[0] as Namespace];
    return { kind, namespace, key, document, grownBytes, description, disambiguatedPaths, before, patch, imageBase };
  });
  return { versions, keys, effects, step: step && unpackStep(step), origin: origin && Doc.read(origin) };
}

function packStep({ session, txnNumber, number, outcome }: Step): StoredStep {
  const isPlain =
    typeof outcome === 'object' &&
    !(
      outcome.after ??
      outcome.operation ??
      outcome.round ??
      outcome.value ??
      outcome.upsertedBytes ??
      outcome.errors ??
      outcome.counts
    );
  return [session, txnNumber, number, isPlain ? [outcome.next, outcome.matched, outcome.modified] : outcome];
}

function unpackStep([session, txnNumber, number, outcome]: StoredStep): Step {
  if (!Array.isArray(outcome)) return { session, txnNumber, number, outcome };
  const [next, matched, modified] = outcome;
  return { session, txnNumber, number, outcome: { next, after: undefined, matched, modified } satisfies Progress };
}
