import { Doc } from '../../bson/document.js';
import { isArray, type Value } from '../../bson/value.js';
import { operatorsIn } from '../match/condition.js';
import { parseFilter } from '../match/parse.js';
import { flagOf } from '../projection/tree.js';
import type { Stage } from './stages.js';

/**
 * Moves each `$match` ahead of the stages that leave the fields it reads as they are. An index or a stream's history
 * can then answer it, and, as in MongoDB, those stages do not fail on a document that it drops.
 */
export function hoistFilters(stages: readonly Stage[]): Stage[] {
  const ordered: Stage[] = [];
  const keepers: (Keeps | undefined)[] = [];
  for (const stage of stages) {
    let place = ordered.length;
    const read = stage.name === '$match' && keepers.some(Boolean) ? fieldsReadBy(stage.argument) : undefined;
    for (let at = place - 1; read && at >= 0; at--) {
      const keeps = keepers[at];
      if (keeps && read.every(keeps)) place = at;
      else if (ordered[at]?.name !== '$match') break;
    }
    ordered.splice(place, 0, stage);
    keepers.splice(place, 0, keeperOf(stage));
  }
  return ordered;
}

/** Whether a stage leaves a top-level field as it is. */
type Keeps = (field: string) => boolean;

const topOf = (path: Value): string => String(path).split('.', 1)[0] as string;

/** Undefined if it may read any field. */
function fieldsReadBy(filter: Value): string[] | undefined {
  if (!(filter instanceof Doc)) return undefined;
  const fields = operatorsIn(parseFilter(filter)).map((operator) =>
    'path' in operator ? operator.path[0] : undefined,
  );
  return fields.every((field) => field !== undefined) ? [...new Set(fields)] : undefined;
}

function allBut(paths: readonly Value[]): Keeps {
  const touched = new Set(paths.map(topOf));
  return (field) => !touched.has(field);
}

function keeperOf({ name, argument }: Stage): Keeps | undefined {
  if (name === '$unset') return allBut(isArray(argument) ? argument : [argument]);
  if (!(argument instanceof Doc)) return undefined;
  if (name === '$set' || name === '$addFields') return allBut(argument.fields.map(([path]) => path));
  if (name !== '$project') return undefined;
  const { fields } = argument;
  if (fields.every(([, spec]) => flagOf(spec) === false)) return allBut(fields.map(([path]) => path));
  const included = new Set(fields.flatMap(([path, spec]) => (flagOf(spec) ? [path] : [])));
  return (field) => included.has(field);
}
