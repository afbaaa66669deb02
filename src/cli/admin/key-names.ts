const END_NAMES = new Map([
  ['{"$minKey":1}', 'MinKey'],
  ['{"$maxKey":1}', 'MaxKey'],
]);

/** A key's JSON as a person reads it, with the two ends of the key space by name. */
export const describeKey = (json: string): string => END_NAMES.get(json) ?? json;
