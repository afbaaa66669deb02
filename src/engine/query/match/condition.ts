import { Doc } from '../../base/bson/document.js';
import { isArray, type Regex, type Type, type Value } from '../../base/bson/value.js';
import type { Area, AreaOperator } from '../geo/area.js';
import type { Near } from '../geo/near.js';
import type { TextQuery } from '../text/query.js';

/** A parsed filter. Matching, planning and upserts all read this form, so they cannot disagree. */
export type Condition =
  | Logical
  | Leaf
  | SearchCondition
  | { readonly op: '$expr'; readonly spec: Value }
  | { readonly op: '$jsonSchema'; readonly spec: Value };

/** These need an index, and are about a whole document. */
export type SearchCondition = TextCondition | NearCondition;
export type TextCondition = { readonly op: '$text'; readonly query: TextQuery };
export type NearCondition = { readonly op: '$near'; readonly field: Path; readonly near: Near };

/** Every negation is a `$nor`. An empty `$and` is true and an empty `$or` is false. */
export interface Logical {
  readonly op: '$and' | '$or' | '$nor';
  readonly clauses: readonly Condition[];
}

export type Comparison = '$eq' | '$lt' | '$lte' | '$gt' | '$gte';
export type BitTest = '$bitsAllSet' | '$bitsAllClear' | '$bitsAnySet' | '$bitsAnyClear';

/** The parts of a dotted path. With none, it names the array element that is being tested. */
export type Path = readonly string[];

export type Leaf = { readonly path: Path } & (
  | { readonly op: Comparison; readonly value: Value }
  | { readonly op: '$in'; readonly values: readonly Value[]; readonly regexes: readonly Regex[] }
  | { readonly op: '$regex'; readonly regex: Regex }
  | { readonly op: '$exists' }
  | { readonly op: '$type'; readonly types: ReadonlySet<Type> }
  | { readonly op: '$mod'; readonly divisor: bigint; readonly remainder: bigint }
  | { readonly op: '$size'; readonly size: number }
  | { readonly op: BitTest; readonly positions: readonly number[] }
  | { readonly op: AreaOperator; readonly area: Area; readonly value: Value }
  /** `onFields` tells a filter on elements that are documents from operators on the elements themselves. */
  | { readonly op: '$elemMatch'; readonly onFields: boolean; readonly condition: Condition }
);

/** The conditions that must all hold. */
export const conjunctsOf = (condition: Condition): readonly Condition[] =>
  condition.op === '$and' ? condition.clauses : [condition];

export function allOf(clauses: readonly Condition[]): Condition {
  if (clauses.length === 1) return clauses[0] as Condition;
  return { op: '$and', clauses: clauses.some(({ op }) => op === '$and') ? clauses.flatMap(conjunctsOf) : clauses };
}

export const not = (condition: Condition): Condition => ({ op: '$nor', clauses: [condition] });

export const NEVER: Condition = { op: '$or', clauses: [] };

export const splitPath = (dotted: string): Path => (dotted.includes('.') ? dotted.split('.') : [dotted]);

/** The array position that a part of a path names, or -1. */
export function positionOf(part: string): number {
  return part.charCodeAt(0) <= 0x39 && /^(0|[1-9]\d*)$/.test(part) ? Number(part) : -1;
}

/** One step along a path, without fanning out over an array. */
export const childOf = (value: Value | undefined, part: string): Value | undefined =>
  value instanceof Doc ? value.get(part) : isArray(value) ? value[positionOf(part)] : undefined;

/** The operators under any `$and`, `$or` and `$nor`. */
export function operatorsIn(condition: Condition): Exclude<Condition, Logical>[] {
  const operators: Exclude<Condition, Logical>[] = [];
  // `flatMap` would make an array for each clause of a long filter.
  const visit = (each: Condition): void =>
    'clauses' in each ? each.clauses.forEach(visit) : void operators.push(each);
  visit(condition);
  return operators;
}
