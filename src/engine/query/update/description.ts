import { Doc, type Field } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import { DESCRIPTION_PATH_BYTES_MAX } from '../../base/limits.js';
import { positionOf } from '../match/condition.js';

/** A path inside a document. A number is a position in an array, and a string is a field's name. */
export interface Place {
  readonly parent: Place | undefined;
  readonly part: string | number;
}

export type Change = { readonly place: Place } & (
  | { readonly kind: 'updated'; readonly value: Value }
  | { readonly kind: 'removed' }
  | { readonly kind: 'truncated'; readonly size: number }
);

export interface Updated {
  readonly after: Doc;
  /**
   * `{updatedFields, removedFields, truncatedArrays}`, or `undefined` for a replace event. Applied to the document
   * before, with new fields appended in the order listed, it gives `after` byte for byte.
   */
  readonly description: Doc | undefined;
  /** Present whenever `description` is. */
  readonly disambiguatedPaths: Doc | undefined;
}

export const replaced = (after: Doc): Updated => ({ after, description: undefined, disambiguatedPaths: undefined });

export const changeOf = (place: Place, value: Value | undefined): Change =>
  value === undefined ? { kind: 'removed', place } : { kind: 'updated', place, value };

export const dotted = ({ parent, part }: Place): string => (parent ? `${dotted(parent)}.${part}` : String(part));

export const topOf = (place: Place): Place => (place.parent ? topOf(place.parent) : place);

const partsOf = ({ parent, part }: Place): (string | number)[] => (parent ? [...partsOf(parent), part] : [part]);

const isAmbiguous = ({ parent, part }: Place): boolean =>
  (typeof part === 'string' && (part.includes('.') || (parent !== undefined && positionOf(part) >= 0))) ||
  (parent !== undefined && isAmbiguous(parent));

export function described(after: Doc, changes: readonly Change[]): Updated {
  const updated: Field[] = [];
  const removedFields: string[] = [];
  const truncatedArrays: Doc[] = [];
  const ambiguous: Field[] = [];
  let nestedPathBytes = 0;
  for (const change of changes) {
    const path = dotted(change.place);
    if (change.place.parent) nestedPathBytes += path.length;
    if (nestedPathBytes > DESCRIPTION_PATH_BYTES_MAX) return described(after, byTopLevelField(after, changes));
    if (change.kind === 'updated') updated.push([path, change.value]);
    else if (change.kind === 'removed') removedFields.push(path);
    else truncatedArrays.push(Doc.from({ field: path, newSize: change.size }));
    if (isAmbiguous(change.place)) ambiguous.push([path, partsOf(change.place)]);
  }
  const description = Doc.of([
    ['updatedFields', Doc.of(updated)],
    ['removedFields', removedFields],
    ['truncatedArrays', truncatedArrays],
  ]);
  return { after, description, disambiguatedPaths: ambiguous.length > 0 ? Doc.of(ambiguous) : Doc.EMPTY };
}

/** The dotted paths that a description names. */
export const changedPaths = (description: Doc): string[] => [
  ...(description.get('updatedFields') as Doc).fields.map(([path]) => path),
  ...(description.get('removedFields') as string[]),
  ...(description.get('truncatedArrays') as Doc[]).map((cut) => cut.get('field') as string),
];

/** Every path repeats the names of its parents, so a list of them can be far larger than the document. */
function byTopLevelField(after: Doc, changes: readonly Change[]): Change[] {
  const values = new Map(after.fields.toReversed());
  const names = new Set(changes.map((change) => String(topOf(change.place).part)));
  return [...names].map((part) => changeOf({ parent: undefined, part }, values.get(part)));
}
