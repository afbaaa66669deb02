import { Doc } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import type { Nearness } from '../../pipeline/batches.js';
import type { AvailableIndex } from './scan.js';

/** The filter that a `$geoNear` stage stands for. Without a `key`, it takes the field of the one index that could answer. */
export function geoNearFilter(
  filter: Doc,
  { field, operators }: Nearness,
  indexes: readonly AvailableIndex[] | undefined,
): Doc {
  if (!indexes)
    throw new CommandError('NamespaceNotFound', '$geoNear requires a geo index, but there is no collection');
  return Doc.from({ $and: [Doc.of([[field ?? soleGeoField(indexes), operators]]), filter] });
}

function soleGeoField(indexes: readonly AvailableIndex[]): string {
  for (const kind of ['2d', '2dsphere']) {
    const [index, other] = indexes
      .map(({ definition }) => definition)
      .filter((each) => each.kind === kind && !each.hidden);
    if (other) throw new CommandError('IndexNotFound', `There is more than one ${kind} index; give $geoNear a key`);
    const field = index?.keyPattern.fields.find(([, type]) => type === kind);
    if (field) return field[0];
  }
  throw new CommandError('IndexNotFound', '$geoNear requires a 2d or 2dsphere index, but none were found');
}
