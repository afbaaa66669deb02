import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { patch } from './patch.js';

/** What becomes of one value: it is replaced or removed, or it is cut short and its parts are edited. */
interface Edit {
  replacement?: { readonly value: Value | undefined };
  size?: number;
  readonly parts: Map<string, Edit>;
}

/** The document after an update, byte for byte, from the document before it and the update's description. */
export function replayUpdate(before: Doc, description: Doc, disambiguatedPaths = Doc.EMPTY): Doc {
  const exactPaths = new Map(disambiguatedPaths.fields as readonly (readonly [string, readonly (string | number)[]])[]);
  const editAt = (root: Edit, path: string): Edit =>
    (exactPaths.get(path) ?? path.split('.')).reduce<Edit>(({ parts }, part) => {
      const edit = parts.get(String(part)) ?? { parts: new Map() };
      parts.set(String(part), edit);
      return edit;
    }, root);

  const [removals, updates]: [Edit, Edit] = [{ parts: new Map() }, { parts: new Map() }];
  for (const cut of description.get('truncatedArrays') as Doc[]) {
    editAt(removals, cut.get('field') as string).size = cut.get('newSize') as number;
  }
  for (const path of description.get('removedFields') as string[]) {
    editAt(removals, path).replacement = { value: undefined };
  }
  for (const [path, value] of (description.get('updatedFields') as Doc).fields) {
    editAt(updates, path).replacement = { value };
  }
  return edited(edited(before, removals), updates) as Doc;
}

function edited(value: Value | undefined, { replacement, size, parts }: Edit): Value | undefined {
  if (replacement) return replacement.value;
  if (isArray(value)) {
    const elements = value.slice(0, size);
    for (const [position, edit] of parts) elements[Number(position)] = edited(value[Number(position)], edit) as Value;
    return elements;
  }
  if (parts.size === 0) return value;
  const document = value as Doc;
  // Of two fields with one name, an update changes the first.
  const fields = [...parts.values()].some((edit) => !edit.replacement) && new Map(document.fields.toReversed());
  return patch(
    document,
    new Map([...parts].map(([name, edit]) => [name, edited(fields ? fields.get(name) : undefined, edit)])),
  );
}
