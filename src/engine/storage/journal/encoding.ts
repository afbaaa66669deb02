import type { Doc } from '../../base/bson/document.js';
import type { Key } from '../../base/bson/key.js';
import { decode, encode } from '../../base/codec.js';
import { checkFormat } from '../../base/format.js';
import type { Namespace } from '../../base/namespace.js';
import type { NodeId } from '../../base/peers.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Patch } from './patch.js';
import type { Basis, Commit, Control, Effect, Item, JournalRecord, KeyHash, Progress, Step, Write } from './record.js';

// Records as stored. What every write has is packed as tuples; what is rare keeps its field names.

const RECORD_FORMAT = 1;

type StoredRecord = [
  format: number,
  writer: NodeId,
  incarnation: number,
  sequence: number,
  replaces: number | undefined,
  wallMs: number,
  items: StoredItem[],
  part: Buffer | undefined,
  keepsParts: boolean,
];
type StoredItem = Control | [body: Buffer | undefined, checkedAt: ClusterTime, builtOn: readonly Basis[] | undefined];
type StoredCommit = [Commit['versions'], readonly KeyHash[], (Effect | StoredWrite)[], StoredStep | undefined];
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
];
type StoredStep = [session: string, txnNumber: number, number: number, outcome: Step['outcome'] | Counts];
type Counts = [next: number, matched: number, modified: number];

const WRITE_KINDS = ['insert', 'update', 'replace', 'delete'] as const;

export function encodeRecord(record: JournalRecord): Buffer {
  const { writer, incarnation, sequence, replaces, wallMs, part, keepsParts } = record;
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
    part,
    keepsParts,
  ] satisfies StoredRecord);
}

export function decodeRecord(bytes: Buffer): JournalRecord {
  const [format, writer, incarnation, sequence, replaces, wallMs, stored, part, keepsParts] =
    decode<StoredRecord>(bytes);
  checkFormat('A journal record', format, RECORD_FORMAT);
  const items = stored.map(
    (item): Item =>
      Array.isArray(item)
        ? { kind: 'commit', body: item[0], checkedAt: item[1], builtOn: item[2], decoded: undefined }
        : item,
  );
  return { writer, incarnation, sequence, replaces, wallMs, items, part, keepsParts };
}

export function encodeCommit({ versions, keys, effects, step }: Commit): Buffer {
  let version = 0;
  const stored = effects.map((effect): Effect | StoredWrite => {
    if (!('document' in effect)) return effect;
    const { kind, namespace, key, document, grownBytes, description, disambiguatedPaths, before, patch } = effect;
    if (versions[version]?.[0] !== namespace) version = versions.findIndex(([name]) => name === namespace);
    const code = WRITE_KINDS.indexOf(kind);
    if (!description && !before) return [code, version, key, document, grownBytes];
    return [code, version, key, document, grownBytes, description, disambiguatedPaths, before, patch];
  });
  return encode([versions, keys, stored, step && packStep(step)] satisfies StoredCommit);
}

export function decodeCommit(bytes: Buffer): Commit {
  const [versions, keys, stored, step] = decode<StoredCommit>(bytes);
  const effects = stored.map((effect): Effect => {
    if (!Array.isArray(effect)) return effect;
    const [code, version, key, document, grownBytes, description, disambiguatedPaths, before, patch] = effect;
    const [kind, namespace] = [WRITE_KINDS[code] as Write['kind'], versions[version]?.[0] as Namespace];
    return { kind, namespace, key, document, grownBytes, description, disambiguatedPaths, before, patch };
  });
  return { versions, keys, effects, step: step && unpackStep(step) };
}

function packStep({ session, txnNumber, number, outcome }: Step): StoredStep {
  const isPlain =
    typeof outcome === 'object' &&
    !(outcome.after ?? outcome.round ?? outcome.value ?? outcome.upsertedBytes ?? outcome.errors ?? outcome.counts);
  return [session, txnNumber, number, isPlain ? [outcome.next, outcome.matched, outcome.modified] : outcome];
}

function unpackStep([session, txnNumber, number, outcome]: StoredStep): Step {
  if (!Array.isArray(outcome)) return { session, txnNumber, number, outcome };
  const [next, matched, modified] = outcome;
  return { session, txnNumber, number, outcome: { next, after: undefined, matched, modified } satisfies Progress };
}
