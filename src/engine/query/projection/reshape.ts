import { Doc } from '../../base/bson/document.js';
import { int32At, terminatorAt, valueLength } from '../../base/bson/layout.js';
import { Slab } from '../../base/bson/slab.js';
import { Type } from '../../base/bson/value.js';
import type { BsonWriter } from '../../base/bson/writer.js';
import { evaluateTogether, tick } from '../expression/budget.js';
import type { Evaluate } from '../expression/scope.js';
import type { Rules } from './tree.js';

export type Reshape = (doc: Doc) => Doc;

/** Room for computed fields, so that the writer seldom has to grow. */
const COMPUTED_BYTES = 128;
/** An inclusion may keep little of a large document, and its result must not pin a buffer of that size. */
const INCLUSION_BYTES_MAX = 4096;

/** Comparing a field's name with more names than this takes longer than decoding it. */
const COMPARED_NAMES_MAX = 32;

const EMPTY_BYTES = Doc.EMPTY.toBytes();
const RESULTS = new Slab();

/**
 * Applies rules from bytes to bytes: only what an expression reads is decoded, and adjoining fields that stay are
 * copied in one piece. A document that comes out the same is returned itself.
 *
 * @param keepsOthers What becomes of the fields that have no rule.
 */
export function compileReshape(rules: Rules, keepsOthers: boolean): Reshape {
  const level = new Level(rules, keepsOthers);
  const reshape: Reshape = (doc) => {
    const { byteLength } = doc;
    const bytes = doc.undecodedBytes ?? doc.toBytes();
    const writer = RESULTS.writerFor(
      (keepsOthers ? byteLength : Math.min(byteLength, INCLUSION_BYTES_MAX)) + COMPUTED_BYTES,
    );
    const start = writer.length;
    level.writeDocument(writer, bytes, doc.start, doc);
    const result = Doc.read(writer.buffer, start);
    return result.byteLength === byteLength && result.toBytes().equals(doc.toBytes()) ? doc : result;
  };
  return level.creates ? (doc) => evaluateTogether(() => reshape(doc)) : reshape;
}

interface Member {
  readonly name: string;
  readonly nameBytes: Buffer;
  readonly keeps: boolean;
  readonly evaluate: Evaluate | undefined;
  readonly inner: Level | undefined;
  /** The last of its level's visits that met this field. */
  metAt: number;
}

/** The rules for the fields of one document or subdocument. */
class Level {
  readonly #keepsOthers: boolean;
  /** Indexed by the length of the name, which rules most fields out without a look at their bytes. */
  readonly #membersByLength: Member[][] = [];
  /** For when many names have one length. */
  #membersByName: ReadonlyMap<string, Member> | undefined;
  /** The members that make a field where there is none. */
  readonly #creators: Member[] = [];
  /** How many members must be met before the rest of a document can be passed over. */
  readonly #soughtCount: number;
  #visits = 0;

  constructor(rules: Rules, keepsOthers: boolean) {
    this.#keepsOthers = keepsOthers;
    for (const [name, rule] of rules) {
      const member: Member = {
        name,
        nameBytes: Buffer.from(name),
        keeps: rule.kind === 'keep',
        evaluate: rule.kind === 'compute' ? rule.evaluate : undefined,
        inner: rule.kind === 'descend' ? new Level(rule.rules, keepsOthers) : undefined,
        metAt: 0,
      };
      if (member.evaluate || member.inner?.creates) this.#creators.push(member);
      // An inclusion puts its computed fields last, wherever a field of that name stood.
      if (member.evaluate && !keepsOthers) continue;
      const { length } = member.nameBytes;
      this.#membersByLength[length] ??= [];
      this.#membersByLength[length].push(member);
    }
    this.#soughtCount = keepsOthers ? Number.POSITIVE_INFINITY : this.#membersByLength.flat().length;
  }

  get creates(): boolean {
    return this.#creators.length > 0;
  }

  writeDocument(writer: BsonWriter, bytes: Buffer, start: number, root: Doc): void {
    const visit = ++this.#visits;
    const opened = writer.begin();
    let at = start + 4;
    let keptFrom = at;
    for (let type = bytes[at], metCount = 0; type && metCount < this.#soughtCount; type = bytes[at]) {
      const valueAt = terminatorAt(bytes, at + 1) + 1;
      const next = valueAt + valueLength(bytes, type, valueAt);
      const member = this.#memberNamed(bytes, at + 1, valueAt - 1);
      if (member && member.metAt !== visit) {
        member.metAt = visit;
        metCount++;
      }
      if (member?.inner && type === Type.object) {
        writer.raw(bytes, keptFrom, valueAt);
        keptFrom = next;
        member.inner.writeDocument(writer, bytes, valueAt, root);
      } else if (!(member ? member.keeps : this.#keepsOthers)) {
        if (keptFrom < at) writer.raw(bytes, keptFrom, at);
        keptFrom = next;
        if (member?.inner) member.inner.#writeElement(writer, member.name, bytes, type, valueAt, root);
        else if (member) writeComputed(writer, member, root);
      }
      at = next;
    }
    if (keptFrom < at) writer.raw(bytes, keptFrom, at);
    for (const member of this.#creators) {
      if (member.metAt === visit) continue;
      if (member.inner) member.inner.#writeElement(writer, member.name, EMPTY_BYTES, Type.object, 0, root);
      else writeComputed(writer, member, root);
    }
    writer.end(opened);
  }

  /** Rules reach into every element of an array, and turn a scalar into a document if they create a field in it. */
  #writeElement(writer: BsonWriter, name: string, bytes: Buffer, type: number, at: number, root: Doc): void {
    if (type === Type.object) {
      writer.header(Type.object, name);
      this.writeDocument(writer, bytes, at, root);
    } else if (type === Type.array) {
      writer.header(Type.array, name);
      this.#writeArray(writer, bytes, at, root);
    } else if (this.creates) this.#writeElement(writer, name, EMPTY_BYTES, Type.object, 0, root);
    else if (this.#keepsOthers) {
      writer.header(type as Type, name);
      writer.raw(bytes, at, at + valueLength(bytes, type, at));
    }
  }

  #writeArray(writer: BsonWriter, bytes: Buffer, start: number, root: Doc): void {
    const opened = writer.begin();
    const end = start + int32At(bytes, start) - 1;
    for (let at = start + 4, count = 0; at < end; ) {
      const type = bytes[at] as number;
      const valueAt = terminatorAt(bytes, at + 1) + 1;
      const before = writer.length;
      this.#writeElement(writer, String(count), bytes, type, valueAt, root);
      if (writer.length > before) count++;
      at = valueAt + valueLength(bytes, type, valueAt);
    }
    writer.end(opened);
  }

  #memberNamed(bytes: Buffer, start: number, end: number): Member | undefined {
    const candidates = this.#membersByLength[end - start];
    if (!candidates) return undefined;
    if (candidates.length > COMPARED_NAMES_MAX) {
      this.#membersByName ??= new Map(this.#membersByLength.flat().map((member) => [member.name, member]));
      return this.#membersByName.get(bytes.toString('utf8', start, end));
    }
    for (const member of candidates) {
      let at = start;
      while (at < end && bytes[at] === member.nameBytes[at - start]) at++;
      if (at === end) return member;
    }
    return undefined;
  }
}

function writeComputed(writer: BsonWriter, { name, evaluate }: Member, root: Doc): void {
  tick();
  const value = evaluate?.(root);
  if (value !== undefined) writer.element(name, value);
}
