import { Type } from '../../engine/base/bson/value.js';
import { asDocument, documentFrom, fieldOf, fieldsOf, integerOf, type RawValue, stringOf } from '../ejson/raw.js';

/** A document or an array that is being changed. What no path enters stays bytes. */
interface Branch {
  readonly type: number;
  readonly children: Map<string, Branch | RawValue>;
}

/** Undefined for a document that has one name twice, which a branch cannot hold. */
function branchOf(value: RawValue): Branch | undefined {
  const fields = fieldsOf(value);
  const children = new Map(fields.map((field) => [field.name, field]));
  return children.size === fields.length ? { type: value.type, children } : undefined;
}

function encode(node: Branch | RawValue): RawValue {
  if (!('children' in node)) return node;
  const { bytes } = documentFrom([...node.children].map(([name, child]) => [name, encode(child)]));
  return { type: node.type, bytes };
}

function branchAt(root: Branch, path: readonly string[]): Branch | undefined {
  let branch = root;
  for (const name of path) {
    const child = branch.children.get(name);
    if (child?.type !== Type.object && child?.type !== Type.array) return undefined;
    const next = 'children' in child ? child : branchOf(child);
    if (!next) return undefined;
    branch.children.set(name, next);
    branch = next;
  }
  return branch;
}

/**
 * The document after an update of Tesela's, byte for byte, from the document before it and the event's description.
 * Undefined if the description does not fit, which shows that this is not the document that was updated, or if
 * it passes through a document with a repeated name.
 */
export function applyDescription(document: Buffer, description: RawValue): Buffer | undefined {
  const root = branchOf(asDocument(document));
  if (!root) return undefined;
  const exactPaths = new Map(fieldsOf(fieldOf(description, 'disambiguatedPaths')).map((path) => [path.name, path]));
  const partsOf = (path = ''): string[] =>
    exactPaths.has(path)
      ? fieldsOf(exactPaths.get(path)).map((part) => stringOf(part) ?? String(integerOf(part)))
      : path.split('.');

  for (const cut of fieldsOf(fieldOf(description, 'truncatedArrays'))) {
    const array = branchAt(root, partsOf(stringOf(fieldOf(cut, 'field'))));
    if (array?.type !== Type.array) return undefined;
    const length = integerOf(fieldOf(cut, 'newSize')) ?? 0;
    while (array.children.size > length) array.children.delete(String(array.children.size - 1));
  }
  for (const path of fieldsOf(fieldOf(description, 'removedFields'))) {
    const parts = partsOf(stringOf(path));
    const parent = branchAt(root, parts.slice(0, -1));
    if (parent?.type !== Type.object) return undefined;
    parent.children.delete(parts.at(-1) as string);
  }
  for (const field of fieldsOf(fieldOf(description, 'updatedFields'))) {
    const parts = partsOf(field.name);
    const name = parts.pop() as string;
    const parent = branchAt(root, parts);
    if (!parent) return undefined;
    if (parent.type === Type.array && !parent.children.has(name) && name !== String(parent.children.size)) {
      return undefined;
    }
    parent.children.set(name, field);
  }
  return encode(root).bytes;
}
