import { Doc, type Fields } from '../../base/bson/document.js';
import { isArray, typeName, type Value } from '../../base/bson/value.js';
import { compileRegex } from '../regex.js';
import { compileKeyword, compileSchema, propertyOf, unorderedKey } from './json-schema.js';

// Which rules of a valid `$jsonSchema` a value breaks. Programs read this, so names and reasons are MongoDB's.

/** Called only for a keyword that the value fails, so the value has the type that the keyword is about. */
type Describe = (operand: Value, value: Value, schema: Doc, keyword: string) => Fields;

export const describeSchemaMismatch = (schema: Doc, doc: Doc): Doc =>
  Doc.from({
    operatorName: '$jsonSchema',
    ...annotationsOf(schema),
    schemaRulesNotSatisfied: brokenRules(schema, doc),
  });

function brokenRules(schema: Value | undefined, value: Value | undefined): Doc[] {
  if (!(schema instanceof Doc) || value === undefined) return [];
  return [...DESCRIPTIONS].flatMap(([keyword, describe]) => {
    const operand = schema.get(keyword);
    if (operand === undefined || (compileKeyword(keyword, operand, schema)?.(value) ?? true)) return [];
    return [Doc.from({ operatorName: keyword, ...describe(operand, value, schema, keyword) })];
  });
}

const annotationsOf = (schema: Value): Fields =>
  schema instanceof Doc ? { title: schema.get('title'), description: schema.get('description') } : {};

/** An entry that holds the broken rules, if there are any. */
function entryFor(schema: Value, value: Value | undefined, heading: Fields): Doc[] {
  const details = brokenRules(schema, value);
  return details.length > 0 ? [Doc.from({ ...heading, details })] : [];
}

const EXCLUSIVE_KEYWORDS = new Map([
  ['minimum', 'exclusiveMinimum'],
  ['maximum', 'exclusiveMaximum'],
]);

const specified = (schema: Doc, keyword: string): Doc =>
  Doc.of(schema.fields.filter(([name]) => name === keyword || name === EXCLUSIVE_KEYWORDS.get(keyword)));

const because =
  (reason: string, more: (value: Value) => Fields = () => ({})): Describe =>
  (_, value, schema, keyword) => ({
    specifiedAs: specified(schema, keyword),
    reason,
    consideredValue: value,
    ...more(value),
  });

const missingFrom = (value: Value, names: Value) =>
  (names as string[]).filter((name) => propertyOf(value as Doc, name) === undefined);

function firstFailure(schema: Value, items: readonly Value[], from: number, reason: string): Fields {
  const passes = compileSchema(schema as Doc);
  const itemIndex = items.findIndex((item, at) => at >= from && !passes(item));
  return { ...annotationsOf(schema), reason, itemIndex, details: brokenRules(schema, items[itemIndex]) };
}

function firstDuplicate(items: readonly Value[]): Value | undefined {
  const met = new Set<string>();
  return items.find((item) => met.size === met.add(unorderedKey(item)).size);
}

const subschemas: Describe = (operand, value) => ({
  schemasNotSatisfied: (operand as Doc[]).flatMap((schema, index) =>
    entryFor(schema, value, { index, ...annotationsOf(schema) }),
  ),
});

const propertyCount: Describe = (_, value, schema, keyword) => ({
  specifiedAs: specified(schema, keyword),
  reason: 'specified number of properties was not satisfied',
  numberOfProperties: (value as Doc).fields.length,
});

const additionalProperties: Describe = (operand, value, schema, keyword) => {
  const passes = compileKeyword(keyword, operand, schema);
  const failing = (value as Doc).fields.filter((field) => !passes?.(Doc.of([field])));
  if (operand === false) {
    return { specifiedAs: specified(schema, keyword), additionalProperties: failing.map(([name]) => name) };
  }
  return {
    ...annotationsOf(operand),
    reason: 'at least one additional property did not match the subschema',
    failingProperty: failing[0]?.[0],
    details: brokenRules(operand, failing[0]?.[1]),
  };
};

const wrongType = because('type did not match', (value) => ({ consideredType: typeName(value) }));
const wrongLength = because('specified string length was not satisfied');
const wrongCount = because('array did not match specified length', (value) => ({
  numberOfItems: (value as Value[]).length,
}));

/** In the order in which MongoDB reports them. */
const DESCRIPTIONS = new Map<string, Describe>(
  Object.entries({
    properties: (operand, value) => ({
      propertiesNotSatisfied: (operand as Doc).fields.flatMap(([propertyName, schema]) =>
        entryFor(schema, propertyOf(value as Doc, propertyName), { propertyName, ...annotationsOf(schema) }),
      ),
    }),
    additionalProperties,
    patternProperties: (operand, value) => ({
      details: (operand as Doc).fields.flatMap(([regexMatched, schema]) => {
        const [pattern, passes] = [compileRegex(regexMatched, ''), compileSchema(schema as Doc)];
        const [propertyName, inner] =
          (value as Doc).fields.find((field) => pattern.test(field[0]) && !passes(field[1])) ?? [];
        return entryFor(schema, inner, { ...annotationsOf(schema), propertyName, regexMatched });
      }),
    }),
    required: (operand, value, schema, keyword) => ({
      specifiedAs: specified(schema, keyword),
      missingProperties: missingFrom(value, operand),
    }),
    minProperties: propertyCount,
    maxProperties: propertyCount,
    dependencies: (operand, value) => ({
      failingDependencies: (operand as Doc).fields.flatMap(([conditionalProperty, needs]) => {
        if (propertyOf(value as Doc, conditionalProperty) === undefined) return [];
        if (!isArray(needs)) return entryFor(needs, value, { conditionalProperty, ...annotationsOf(needs) });
        const missingProperties = missingFrom(value, needs);
        return missingProperties.length > 0 ? [Doc.from({ conditionalProperty, missingProperties })] : [];
      }),
    }),
    minItems: wrongCount,
    maxItems: wrongCount,
    uniqueItems: because('found a duplicate item', (value) => ({ duplicatedValue: firstDuplicate(value as Value[]) })),
    items(operand, value) {
      const items = value as Value[];
      if (!isArray(operand)) return firstFailure(operand, items, 0, 'At least one item did not match the sub-schema');
      return {
        details: operand.flatMap((schema, itemIndex) =>
          entryFor(schema, items[itemIndex], { itemIndex, ...annotationsOf(schema) }),
        ),
      };
    },
    additionalItems(operand, value, schema, keyword) {
      const [items, from] = [value as Value[], (schema.get('items') as Value[]).length];
      if (operand !== false) {
        return firstFailure(operand, items, from, 'At least one additional item did not match the sub-schema');
      }
      return {
        specifiedAs: specified(schema, keyword),
        reason: 'found additional items',
        additionalItems: items.slice(from),
      };
    },
    pattern: because('regular expression did not match'),
    maxLength: wrongLength,
    minLength: wrongLength,
    multipleOf: because('considered value is not a multiple of the specified value'),
    maximum: because('comparison failed'),
    minimum: because('comparison failed'),
    allOf: subschemas,
    anyOf: subschemas,
    oneOf(operand, value, schema, keyword) {
      const matchingSchemaIndexes = (operand as Doc[]).flatMap((each, at) => (compileSchema(each)(value) ? [at] : []));
      if (matchingSchemaIndexes.length === 0) return subschemas(operand, value, schema, keyword);
      return { reason: 'more than one subschema matched', matchingSchemaIndexes };
    },
    not: () => ({ reason: 'child expression matched' }),
    enum: because('value was not found in enum'),
    type: wrongType,
    bsonType: wrongType,
  } satisfies Record<string, Describe>),
);
