import { Doc } from '../../base/bson/document.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { parseFilter } from '../match/parse.js';
import { METADATA_BY_SEARCH, searchIn, searchNotAllowed } from '../match/search.js';
import { type MetadataName, mentionsMetadata } from '../metadata.js';
import { compileGeoNear, type GeoNear } from './geo-near.js';
import type { Stage } from './stages.js';

/** The search that a pipeline opens with. Only its collection can answer one, so it is never a step. */
export interface Opening {
  readonly filter: Doc;
  readonly geoNear?: GeoNear;
  /** What the documents must carry for the stages after it. */
  readonly metadata: readonly MetadataName[] | undefined;
}

const searchOf = ({ name, argument }: Stage) =>
  name === '$match' && argument instanceof Doc ? searchIn(argument) : undefined;

export function openingOf([first, ...rest]: readonly Stage[], env: Environment): Opening | undefined {
  if (first?.name === '$geoNear') {
    const geoNear = compileGeoNear(first.argument, env);
    return { filter: geoNear.filter, geoNear, metadata: METADATA_BY_SEARCH.$near };
  }
  if (!first || searchOf(first) !== '$text') return undefined;
  const filter = first.argument as Doc;
  parseFilter(filter);
  return {
    filter,
    metadata: rest.some(({ argument }) => mentionsMetadata(argument)) ? METADATA_BY_SEARCH.$text : undefined,
  };
}

/** For a stage that does not open its pipeline. */
export function refuseSearch(stage: Stage): void {
  if (stage.name === '$geoNear')
    throw new CommandError(40603, '$geoNear is only valid as the first stage in a pipeline');
  const op = searchOf(stage);
  if (op === '$text') throw new CommandError(17313, '$match with $text is only allowed as the first pipeline stage');
  if (op) throw searchNotAllowed({ op });
}
