import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { patch } from './patch.js';

/** What becomes of one value: it is replaced or removed, or it is cut short and its parts are edited. */
interface Edit {
  replacement?: { readonly value: Value | undefined };
  size?: number;
  readonly parts: Map<string, Edit>;
}

/** Thrown where an edit needs a document or an array that is not there. */
class Misfit extends Error {}

/**
 * The document after an update, byte for byte, from the document before it and the update's description. Undefined if
 * the description does not fit, which shows that this is not the document that was updated.
 */
export function replayUpdate(before: Doc, description: Doc, disambiguatedPaths = Doc.EMPTY): Doc | undefined {
  const exactPaths = new Map(disambiguatedPaths.fields as readonly (readonly [string, readonly (string | number)[]])[]);
  const editAt = (root: Edit, path: string): Edit =>
    (exactPaths.get(path) ?? path.split('.')).reduce<Edit>(({ parts }, part) => {
      const edit = parts.get(String(part)) ?? { parts: new Map() };
      parts.set(String(part), edit);
      return edit;
    }, root);

  const [removals, updates]: [Edit, Edit] = [{ parts: new Map() }, { parts: new Map() }];
  for (const cut of (description.get('truncatedArrays') ?? []) as Doc[]) {
    editAt(removals, cut.get('field') as string).size = cut.get('newSize') as number;
  }
  for (const path of (description.get('removedFields') ?? []) as string[]) {
    editAt(removals, path).replacement = { value: undefined };
  }
  for (const [path, value] of ((description.get('updatedFields') ?? Doc.EMPTY) as Doc).fields) {
    editAt(updates, path).replacement = { value };
  }
  try {
    return edited(edited(before, removals), updates) as Doc;
  } catch (error) {
    if (error instanceof Misfit) return undefined;
    throw error;
  }
}

function edited(value: Value | undefined, { replacement, size, parts }: Edit): Value | undefined {
  if (replacement) return replacement.value;
  if (isArray(value)) {
    const elements = value.slice(0, size);
    for (const [position, edit] of parts) {
      const index = Number(position);
      const element = edited(value[index], edit);
      // A description never removes an element, and names each one that is added.
      if (element === undefined || !/^(0|[1-9]\d*)$/.test(position) || index > elements.length) throw new Misfit();
      elements[index] = element;
    }
    return elements;
  }
  if (size !== undefined || !(value instanceof Doc)) throw new Misfit();
  if (parts.size === 0) return value;
  // Of two fields with one name, an update changes the first.
  const fields = [...parts.values()].some((edit) => !edit.replacement) && new Map(value.fields.toReversed());
  return patch(
    value,
    new Map([...parts].map(([name, edit]) => [name, edited(fields ? fields.get(name) : undefined, edit)])),
  );
}
