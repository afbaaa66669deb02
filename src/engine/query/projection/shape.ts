import { Doc, readText, readValue } from '../../bson/document.js';
import { terminatorAt, valueLength } from '../../bson/layout.js';
import { Type, type Value } from '../../bson/value.js';
import { BsonWriter } from '../../bson/writer.js';
import { CommandError } from '../../errors.js';
import type { Evaluate } from '../expression/scope.js';

/** What happens at one name of a document. */
export type Rule =
  | { readonly kind: 'keep' | 'omit' }
  | { readonly kind: 'compute'; readonly evaluate: Evaluate }
  | { readonly kind: 'trim'; readonly trim: (value: Value, root: Doc) => Value }
  | Branch;

export class Branch {
  readonly kind = 'branch';
  readonly rules = new Map<string, Rule>();
  /** The rules that give a field even where the document has none, in order. */
  readonly creative = new Map<string, Rule>();

  /** @param collisionCode For a path that is, or passes through, one given before. */
  add(path: readonly string[], rule: Rule, collisionCode: number): void {
    let branch: Branch = this;
    for (const [depth, name] of path.entries()) {
      const isLeaf = depth === path.length - 1;
      const present = branch.rules.get(name);
      if (present && (isLeaf || present.kind !== 'branch')) {
        throw new CommandError(collisionCode, `Path collision at ${path.join('.')}`);
      }
      const next = present ?? (isLeaf ? rule : new Branch());
      branch.rules.set(name, next);
      if (rule.kind === 'compute') branch.creative.set(name, next);
      branch = next as Branch;
    }
  }
}

const EMPTY = Doc.EMPTY.toBytes();
const SLACK_BYTES = 128;

/** Reshapes documents by copying their bytes. Only what an expression reads is ever decoded. */
export class Shape {
  /** @param keepsOthers Whether fields without a rule stay, and computed ones take the place of their namesakes. */
  constructor(
    private readonly top: Branch,
    private readonly keepsOthers: boolean,
  ) {}

  readonly apply = (root: Doc): Doc => {
    const bytes = root.toBytes();
    const writer = new BsonWriter(
      Math.min(bytes.length, this.keepsOthers ? bytes.length : 4 * SLACK_BYTES) + SLACK_BYTES,
    );
    this.#document(writer, bytes, 0, this.top, root);
    return Doc.read(writer.finish());
  };

  #document(writer: BsonWriter, bytes: Buffer, start: number, branch: Branch, root: Doc): void {
    const opened = writer.begin();
    let written: Rule[] | undefined;
    for (let at = start + 4, type = bytes[at]; type; type = bytes[at]) {
      const valueAt = terminatorAt(bytes, at + 1) + 1;
      const end = valueAt + valueLength(bytes, type, valueAt);
      const name = readText(bytes, at + 1, valueAt - 1);
      const rule = branch.rules.get(name);
      if (rule ? rule.kind === 'keep' : this.keepsOthers) writer.raw(bytes, at, end);
      else if (rule?.kind === 'trim') writer.element(name, rule.trim(readValue(bytes, type as Type, valueAt), root));
      else if (rule?.kind === 'branch' || (rule?.kind === 'compute' && this.keepsOthers)) {
        if (rule.kind === 'compute') this.#create(writer, name, rule, root);
        else this.#descend(writer, name, bytes, type as Type, valueAt, rule, root);
        written = [...(written ?? []), rule];
      }
      at = end;
    }
    for (const [name, rule] of branch.creative) if (!written?.includes(rule)) this.#create(writer, name, rule, root);
    writer.end(opened);
  }

  #create(writer: BsonWriter, name: string, rule: Rule, root: Doc): void {
    const value = rule.kind === 'compute' ? rule.evaluate(root) : undefined;
    if (value !== undefined) writer.element(name, value);
    else if (rule.kind === 'branch') this.#descend(writer, name, EMPTY, Type.object, 0, rule, root);
  }

  /** Returns whether the value gave an element. A branch reaches into every document of an array. */
  #descend(
    writer: BsonWriter,
    name: string,
    bytes: Buffer,
    type: Type,
    start: number,
    branch: Branch,
    root: Doc,
  ): boolean {
    if (type === Type.array) {
      writer.header(type, name);
      const opened = writer.begin();
      for (let at = start + 4, count = 0, inner = bytes[at]; inner; inner = bytes[at]) {
        const valueAt = terminatorAt(bytes, at + 1) + 1;
        if (this.#descend(writer, String(count), bytes, inner as Type, valueAt, branch, root)) count++;
        at = valueAt + valueLength(bytes, inner, valueAt);
      }
      writer.end(opened);
    } else if (type === Type.object) {
      writer.header(type, name);
      this.#document(writer, bytes, start, branch, root);
    } else if (branch.creative.size > 0) this.#create(writer, name, branch, root);
    else if (this.keepsOthers) {
      writer.header(type, name);
      writer.raw(bytes, start, start + valueLength(bytes, type, start));
    } else return false;
    return true;
  }
}
