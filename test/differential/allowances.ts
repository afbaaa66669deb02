import { Doc } from '../../src/engine/bson/document.js';
import { formatValue } from '../../src/engine/bson/format.js';
import { Decimal, Double } from '../../src/engine/bson/value.js';
import { show, sortedFields, toDoc } from './answers.js';

/** Whether the answers have one shape, and each pair of values in them is the same or passes the test. */
function alike(ours, theirs, close) {
  if (ours === undefined || theirs === undefined) return false;
  if (show(ours) === show(theirs) || close(ours, theirs)) return true;
  const parts = (value) => (value instanceof Doc ? value.fields : value);
  const [left, right] = [parts(ours), parts(theirs)];
  return (
    Array.isArray(left) &&
    Array.isArray(right) &&
    left.length === right.length &&
    left.every((part, at) => alike(part, right[at], close))
  );
}

const allSorted = (value) =>
  value instanceof Doc ? sortedFields(Doc.of(value.fields.map(([name, field]) => [name, allSorted(field)]))) : value;

function edited(value, [part, ...rest]: string[], edit) {
  if (part === undefined) return edit(value);
  if (value instanceof Doc) return value.with(part, edited(value.get(part), rest, edit));
  return Object.assign([...value], { [part]: edited(value[part], rest, edit) });
}

/** What a consumer of the event makes of the document. */
function replayed(before: Doc, description: Doc) {
  const edits = [
    ...description
      .get('truncatedArrays')
      .map((cut) => [cut.get('field'), (array) => array.slice(0, cut.get('newSize'))]),
    ...description.get('removedFields').map((path) => [path, () => undefined]),
    ...description.get('updatedFields').fields.map(([path, value]) => [path, () => value]),
  ];
  return edits.reduce((doc, [path, edit]) => edited(doc, path.split('.'), edit), before);
}

function describesTheSameChange({ kind, command, given, ours, theirs }) {
  if (kind !== 'update' || !ours.documents?.[1] || !theirs.documents?.[1]) return false;
  const [[after, event], [theirAfter, theirEvent]] = [ours.documents, theirs.documents];
  const description = event.get('updateDescription');
  const mayReplace = Array.isArray(command.u);
  if (!mayReplace && event.get('operationType') !== theirEvent.get('operationType')) return false;
  return (
    show(description ? replayed(toDoc(given[0]), description) : after) === show(theirAfter) &&
    show(after) === show(theirAfter)
  );
}

function differInLastDigits(ours, theirs) {
  if (![Double, Decimal].some((type) => ours instanceof type && theirs instanceof type)) return false;
  const [left, right] = [ours, theirs].map((number) => Number(formatValue(number)));
  return left === right || Math.abs(left - right) <= 1e-15 * Math.abs(right);
}

const computes = (stage) => !stage.$match && !stage.$sort;

/** The differences that the manual states. Each quotes its page, and a test checks the quotation. */
export const ALLOWANCES = [
  {
    page: 'docs/compatibility.md',
    says: 'An update event may describe the same change by other paths',
    covers: describesTheSameChange,
  },
  {
    page: 'docs/compatibility.md',
    says: 'The fields that an upsert takes from its filter come in the order of their names',
    covers: ({ command, ours, theirs }) =>
      command.upsert &&
      ours.documents &&
      theirs.documents &&
      show(ours.documents.map(allSorted)) === show(theirs.documents.map(allSorted)),
  },
  {
    page: 'docs/compatibility.md',
    says: 'Roots, powers, logarithms, trigonometry and deviations can differ in the last digit',
    covers: ({ kind, ours, theirs }) =>
      kind === 'mathematics' && alike(ours.documents, theirs.documents, differInLastDigits),
  },
  {
    page: 'docs/compatibility.md',
    says: 'Arithmetic on a NaN changes no byte, and so makes no event',
    covers: ({
      kind,
      ours: { documents: [after, event] = [] },
      theirs: { documents: [theirAfter, theirEvent] = [] },
    }) =>
      kind === 'update' &&
      event === null &&
      theirEvent &&
      show(after) === show(theirAfter) &&
      show(theirEvent).includes('NaN'),
  },
  {
    page: 'docs/compatibility.md',
    says: 'A request with several mistakes may be refused for another of them',
    covers: ({ ours, theirs }) => 'code' in ours && 'code' in theirs,
  },
  {
    page: 'docs/compatibility.md',
    says: 'A stage can fail on a document that a later `$match` would drop',
    covers: ({ command: { pipeline = [] }, ours, theirs }) =>
      'code' in ours &&
      'documents' in theirs &&
      pipeline.some((stage, at) => stage.$match && pipeline.slice(0, at).some(computes)),
  },
];
