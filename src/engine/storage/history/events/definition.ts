import { Doc } from '../../../base/bson/document.js';
import type { Binary } from '../../../base/bson/value.js';
import type { Definition } from '../../journal/record.js';
import { expansionOf, type StoredEvent } from './event.js';

// An event that defines or renames a collection holds the whole of the resulting definition, which no stream shows. A
// restore replays it, and so need not interpret each kind of change.

/** An index that is still being built is left out. It is in the event that announces it. */
export const definitionDocument = ({ options, indexes }: Definition): Doc =>
  Doc.from({ options, indexes: indexes.filter(({ builder }) => !builder).map(({ spec }) => spec) });

export function definitionAfter(event: StoredEvent): Definition {
  const expansion = expansionOf(event);
  const definition = expansion.get('definition') as Doc;
  return {
    uuid: (expansion.get('collectionUUID') as Binary | undefined)?.bytes,
    options: definition.get('options') as Doc,
    indexes: (definition.get('indexes') as Doc[]).map((spec) => ({ spec })),
  };
}
