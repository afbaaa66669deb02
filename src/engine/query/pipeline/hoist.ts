import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { flagOf } from '../projection/tree.js';
import type { Stage } from './stages.js';

// A filter moves ahead of the stages that cannot change its verdict, so that they do less and an index can answer it.
// This runs before stages are checked, so it trusts no shape, and leaves alone what it does not recognize.

const rootOf = (path: string): string => path.split('.', 1)[0] as string;

const namesIn = (value: Value | undefined): string[] =>
  value instanceof Doc
    ? value.fields.map(([name]) => name)
    : (isArray(value) ? value : [value]).filter((each) => typeof each === 'string');

function allBut(paths: readonly string[]) {
  const roots = new Set(paths.map((path) => rootOf(path.replace(/^\$/, ''))));
  return (field: string) => !roots.has(field);
}

function keptByProjection(spec: Doc) {
  const isExclusion = spec.fields.every(([, flag]) => flagOf(flag) === false);
  const included = new Set(spec.fields.filter(([, flag]) => flagOf(flag)).map(([name]) => name));
  const isUnnamed = allBut(namesIn(spec));
  return (field: string) => included.has(field) || (isUnnamed(field) && (isExclusion || field === '_id'));
}

/** Which top-level fields come out of a stage as they went in. */
export function keptBy({ name, argument }: Stage): ((field: string) => boolean) | undefined {
  const named = (...parameters: string[]) =>
    parameters.flatMap((each) => namesIn(argument instanceof Doc ? argument.get(each) : argument));
  switch (name) {
    case '$sort':
      return () => true;
    case '$addFields':
    case '$set':
    case '$unset':
      return allBut(namesIn(argument));
    case '$project':
      return argument instanceof Doc ? keptByProjection(argument) : undefined;
    case '$graphLookup':
    case '$lookup':
      return allBut(named('as'));
    case '$unwind':
      return allBut(named('path', 'includeArrayIndex'));
    default:
      return undefined;
  }
}

const subfiltersOf = (operand: Value): readonly Doc[] | undefined =>
  isArray(operand) && operand.length > 0 && operand.every((each) => each instanceof Doc) ? operand : undefined;

/** Filters that must all hold, of one field or operator each. */
const clausesOf = (filter: Doc): Doc[] =>
  filter.fields.flatMap(
    (field) => (field[0] === '$and' && subfiltersOf(field[1])?.flatMap(clausesOf)) || [Doc.of([field])],
  );

const readsOnly = (filter: Doc, isKept: (field: string) => boolean): boolean =>
  filter.fields.every(([name, operand]) =>
    name.startsWith('$')
      ? /^\$(and|or|nor)$/.test(name) && subfiltersOf(operand)?.every((inner) => readsOnly(inner, isKept))
      : isKept(rootOf(name)),
  );

const matchOf = (clauses: readonly Doc[]): Stage[] =>
  clauses.length === 0
    ? []
    : [{ name: '$match', argument: clauses.length > 1 ? Doc.from({ $and: clauses }) : (clauses[0] as Doc) }];

/** The work is the length of the filters times that of the pipeline. Past this, filters stay where they have got to. */
const FIELD_CHECKS_MAX = 100_000;

export function hoistFilters(stages: readonly Stage[]): readonly Stage[] {
  if (!stages.some(({ name }, at) => name === '$match' && at > 0 && stages[at - 1]?.name !== '$match')) return stages;
  const reversed: Stage[] = [];
  let moving: Doc[] = [];
  let checksLeft = FIELD_CHECKS_MAX;
  for (const stage of stages.toReversed()) {
    if (stage.name === '$match' && stage.argument instanceof Doc) {
      moving = [...clausesOf(stage.argument), ...moving];
      continue;
    }
    const isKept = keptBy(stage);
    const passes = (clause: Doc) => isKept && readsOnly(clause, (field) => checksLeft-- > 0 && isKept(field));
    const passing = new Set(moving.filter(passes));
    reversed.push(...matchOf(moving.filter((clause) => !passing.has(clause))), stage);
    moving = [...passing];
  }
  return [...matchOf(moving), ...reversed.reverse()];
}
