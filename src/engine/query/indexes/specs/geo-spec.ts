import type { Doc, Fields } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import { cannotCreate, numberOption } from './options.js';

// `bits` and the indexed levels only tune MongoDB's own keys. They are checked and listed, and change no result.

/** The options of a `2dsphere` index, as `listIndexes` shows them. */
export function sphereOptions(spec: Doc): Fields {
  const version = numberOption(spec, '2dsphereIndexVersion') ?? 3;
  if (![1, 2, 3].includes(version)) {
    throw cannotCreate(`unsupported geo index version ${version}, only versions: [1,2,3] are supported`);
  }
  const coarsest = numberOption(spec, 'coarsestIndexedLevel') ?? 0;
  const finest = numberOption(spec, 'finestIndexedLevel') ?? 30;
  if (coarsest < 0) throw new CommandError(16747, 'coarsestIndexedLevel must be >= 0');
  if (finest > 30) throw new CommandError(16748, 'finestIndexedLevel must be <= 30');
  if (finest < coarsest) throw new CommandError(16749, 'finestIndexedLevel must be >= coarsestIndexedLevel');
  return {
    '2dsphereIndexVersion': version,
    coarsestIndexedLevel: spec.get('coarsestIndexedLevel'),
    finestIndexedLevel: spec.get('finestIndexedLevel'),
  };
}

/** The options of a `2d` index, as `listIndexes` shows them. */
export function flatOptions(spec: Doc, key: Doc): Fields {
  if (key.fields.filter(([, kind]) => kind === '2d').length > 1)
    throw new CommandError(16800, "can't have 2 geo fields");
  if (key.fields[0]?.[1] !== '2d') throw new CommandError(16801, '2d has to be first in index');
  const bits = numberOption(spec, 'bits') ?? 26;
  if (!(bits >= 1 && bits <= 32)) {
    throw new CommandError('InvalidOptions', `bits for hash must be > 0 and <= 32, but ${bits} bits were specified`);
  }
  const [min, max] = flatBoundsOf(spec);
  if (!(min < max && Number.isFinite(max - min))) {
    throw new CommandError(
      'InvalidOptions',
      `The bounds of a 2d index must have a positive area, unlike [${min}, ${max}]`,
    );
  }
  return { bits: spec.get('bits'), min: spec.get('min'), max: spec.get('max') };
}

export const flatBoundsOf = (spec: Doc): [min: number, max: number] => [
  numberOption(spec, 'min') ?? -180,
  numberOption(spec, 'max') ?? 180,
];
