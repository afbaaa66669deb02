import { Doc, type Field } from '../../../base/bson/document.js';

/** A filter on documents that each document passes whose insert passes the given filter on events. */
export function documentFilterOf(eventFilter: Doc): Doc {
  return Doc.of(
    eventFilter.fields.flatMap(([name, value]): Field[] => {
      if (name === '$and' || name === '$or') return [[name, (value as Doc[]).map(documentFilterOf)]];
      const path = /^(?:fullDocument\.([^$].*)|documentKey\.(_id(?:\..*)?))$/s.exec(name);
      return path ? [[(path[1] ?? path[2]) as string, value]] : [];
    }),
  );
}
